/** The ways in which a task ends an attempt by itself. Each throws, and takes effect even if a `catch` swallows that. */
import { type Duration, toMilliseconds } from "./duration.js";
import { findScope } from "./scope.js";

/** What `skip()`, `fail()` or `notYet()` asked for. Times are milliseconds. */
export type Signal =
  | { type: "skip"; message: string }
  | { type: "fail"; message: string }
  | { type: "notYet"; every: number; timeout?: number };

/** The options of `notYet`. */
export interface NotYetOptions {
  /** How long to wait before the method runs again. Default: `"1m"`. */
  every?: Duration;
  /** Fails the task, without retries, once this long has passed since its first check. Default: never. */
  timeout?: Duration;
}

const SIGNAL = Symbol.for("taskflow.signal");

/** Ends the task as `skipped`. What follows it is skipped too, as its trigger rule decides. */
export function skip(reason = "The task skipped itself."): never {
  throw signalError(skip, "TaskSkipped", reason, { type: "skip", message: reason });
}

/** Ends the task as `failed` at once, whatever retries it has left. */
export function fail(reason = "The task failed itself."): never {
  throw signalError(fail, "TaskFailed", reason, { type: "fail", message: reason });
}

/** Makes the task a sensor: it gives up its slot and process, and its method runs again later. No retry is spent. */
export function notYet({ every = "1m", timeout }: NotYetOptions = {}): never {
  throw signalError(notYet, "NotYet", "The task is not ready yet.", {
    type: "notYet",
    every: toMilliseconds(every, "notYet's every"),
    ...(timeout !== undefined && { timeout: toMilliseconds(timeout, "notYet's timeout") }),
  });
}

/** The signal that a thrown value carries, also one from another copy of the package. */
export function signalOf(thrown: unknown): Signal | undefined {
  return (thrown as { [SIGNAL]?: Signal } | null | undefined)?.[SIGNAL];
}

function signalError(caller: () => never, name: string, message: string, signal: Signal): Error {
  const error = Object.defineProperties(new Error(message), { name: { value: name }, [SIGNAL]: { value: signal } });
  Error.captureStackTrace(error, caller);
  findScope()?.signalled?.(error);
  return error;
}
