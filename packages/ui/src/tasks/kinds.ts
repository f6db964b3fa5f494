import type { GraphTask } from "@taskflow/server/api/types";

const KINDS: Record<GraphTask["kind"], string | undefined> = {
  task: undefined,
  branch: "branch",
  shortCircuit: "short circuit",
  empty: "empty",
  match: "match",
  triggerDag: "triggers a DAG",
  waitFor: "waits for a DAG",
  approval: "approval",
};

/** What is special about a task, in a word or two. */
export function kindText(task: GraphTask): string | undefined {
  return task.role ?? KINDS[task.kind];
}
