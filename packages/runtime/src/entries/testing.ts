export { runDag } from "../testing/run-dag.js";
export type { DagRun, RunDagOptions, Stubs, TaskRun } from "../testing/types.js";
