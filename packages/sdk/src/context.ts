import { TaskflowError } from "./errors.js";
import type { Parsed, Schema } from "./schema.js";
import { currentScope, type TaskContext } from "./scope.js";

/** The running task's ids, params, dates, abort signal, log and XCom. */
export function context(): TaskContext;
/** The same, with `params` typed by the DAG's schema. They were parsed when the run was created, and are not parsed again. */
export function context<S extends Schema>(params: S): TaskContext<Parsed<S>>;
export function context(): TaskContext<unknown> {
  const running = currentScope("context()").context;
  if (running) return running;
  throw new TaskflowError("invalid", "context() works only inside a task. A callback reads its event instead.");
}
