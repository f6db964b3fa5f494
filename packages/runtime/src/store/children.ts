/**
 * The runs that a run's `triggerDag` nodes started. A child belongs to its node for as long as it has its idempotency
 * key, which names the node and the params.
 */
import { createHash } from "node:crypto";
import { mapKey } from "../graph/map-key.js";
import { advance } from "../graph/spans.js";
import type { InstanceId } from "../graph/types.js";
import type { TriggerSpan } from "../machine/ports.js";
import { withoutKeys } from "../secrets/params.js";
import type { Queries, SqlValue, Transaction } from "./database.js";
import { IN_SPAN } from "./instance-pages.js";
import type { RunRow } from "./rows.js";

const keyStart = (runId: string, { taskId, mapIndex }: InstanceId): string =>
  `child:${runId}:${JSON.stringify(taskId)}:${mapKey(mapIndex)}`;

export function childKey(runId: string, node: InstanceId, params: string = ""): string {
  return `${keyStart(runId, node)} ${createHash("sha256").update(withoutKeys(params)).digest("hex").slice(0, 32)}`;
}

/** A child whose parent died or was edited before it could store the link has only its key. */
const CHILDREN = `
  SELECT run_id FROM runs WHERE dag_id = ? AND idempotency_key BETWEEN ? AND ?
  UNION SELECT other_run_id FROM run_links WHERE ${IN_SPAN} AND kind = 'triggered'`;

/** The parameters with which `CHILDREN` selects the children of the instances at or below the span. */
function childrenParams(runId: string, { dagId, taskId, mapIndex, count }: TriggerSpan): SqlValue[] {
  const last = advance(mapIndex, count - 1);
  const keys = [keyStart(runId, { taskId, mapIndex }), `${keyStart(runId, { taskId, mapIndex: last })}~`];
  return [dagId, ...keys, runId, taskId, mapKey(mapIndex), `${mapKey(last)}~`];
}

/** The ids of the children that have neither ended nor begun to stop, unless their node has succeeded, failed or been skipped. */
export async function readAwaitedChildren(db: Queries, runId: string, nodes: TriggerSpan): Promise<string[]> {
  const sql = `SELECT run_id FROM runs WHERE run_id IN (${CHILDREN}) AND ended_at IS NULL AND stopping IS NULL
    AND NOT EXISTS (
      SELECT 1 FROM run_links l JOIN instances i USING (run_id, task_id, map_key)
      WHERE l.other_run_id = runs.run_id AND l.kind = 'triggered' AND i.state IN ('success', 'failed', 'skipped')
    )`;
  return (await db.all<RunRow>(sql, childrenParams(runId, nodes))).map((row) => row.run_id);
}

export function releaseChildren(tx: Transaction, runId: string, nodes: TriggerSpan): void {
  tx.send(`UPDATE runs SET idempotency_key = NULL WHERE run_id IN (${CHILDREN})`, childrenParams(runId, nodes));
}

/** The children that the node has for other params than those of `key`. */
export function readReplacedChildren(db: Queries, runId: string, node: TriggerSpan, key: string): Promise<RunRow[]> {
  const sql = `SELECT * FROM runs WHERE run_id IN (${CHILDREN}) AND idempotency_key <> ?`;
  return db.all<RunRow>(sql, [...childrenParams(runId, node), key]);
}

/** The key of the node's child, if release 0.1.0 started it, whose keys named the attempt. */
export async function readOldChildKey(db: Queries, runId: string, node: InstanceId): Promise<string | undefined> {
  const sql = `SELECT idempotency_key AS key FROM run_links l JOIN runs r ON r.run_id = l.other_run_id
    WHERE l.run_id = ? AND task_id = ? AND map_key = ? AND l.kind = 'triggered' AND idempotency_key LIKE 'triggered:%'
    ORDER BY r.run_id DESC LIMIT 1`;
  return (await db.get<{ key: string }>(sql, [runId, node.taskId, mapKey(node.mapIndex)]))?.key;
}
