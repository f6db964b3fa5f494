/** The choices of the DAG list. The command line reads them at every start, so this module imports nothing. */

/** Why a DAG needs a person, most urgent first. */
export const ATTENTIONS = ["failing", "noWorker", "late", "approval"] as const;
export type Attention = (typeof ATTENTIONS)[number];

/** The orders of the list. DAGs that tie are in the order of their ids. */
export const DAG_SORTS = ["id", "attention", "lastRun", "nextRun"] as const;
export type DagSort = (typeof DAG_SORTS)[number];
