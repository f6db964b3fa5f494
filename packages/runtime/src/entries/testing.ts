export { runDag } from "../testing/run-dag.js";
export { runTask } from "../testing/run-task.js";
export type { DagRun, MethodRun, RunDagOptions, RunTaskOptions, Stubs, TaskRun } from "../testing/types.js";
