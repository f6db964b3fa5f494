/** Which setups and teardowns surround which tasks. A setup and a teardown are paired by an edge between them. */
import { type DagPlan, reach, type TaskPlan } from "./plan.js";

/** A setup, its teardowns, and the tasks that rely on it. */
export interface SetupScope {
  setup: TaskPlan;
  teardowns: TaskPlan[];
  /** The tasks on a path from the setup to one of its teardowns or, if it has none, all that follow it. */
  tasks: Set<TaskPlan>;
}

/** The scope of every setup of a DAG. */
export function setupScopes(plan: DagPlan): SetupScope[] {
  return plan.tasks
    .filter((task) => task.manifest.role === "setup")
    .map((setup) => {
      const teardowns = setup.downstream.filter((task) => task.manifest.role === "teardown");
      const last = teardowns.at(-1);
      if (!last) return { setup, teardowns, tasks: reach([setup], "downstream") };
      const after = reach([setup], "downstream", (task) => task.index < last.index);
      return { setup, teardowns, tasks: reach(teardowns, "upstream", (task) => after.has(task)) };
    });
}
