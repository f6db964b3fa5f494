/** The seam between the wiring functions and the builder. It is global, so two copies of the package share it. */
import { TaskflowError } from "../errors.js";

/** The wiring functions, without their types: the builder checks every argument. */
export interface Wiring {
  chain(steps: unknown[]): void;
  group(id: unknown, body: unknown, options: unknown): unknown;
  empty(id: unknown, options: unknown): unknown;
  use(tasks: unknown): unknown;
  zip(lists: unknown[]): unknown;
  zipLongest(fill: unknown, lists: unknown[]): unknown;
  concat(lists: unknown[]): unknown;
  entries(record: unknown): unknown;
  match(on: unknown, arms: unknown, options: unknown): unknown;
  triggerDag(other: unknown, options: unknown): unknown;
  waitFor(other: unknown, options: unknown): unknown;
  approval(id: unknown, options: unknown): unknown;
}

const ACTIVE = Symbol.for("taskflow.wiring");
const shared = globalThis as { [ACTIVE]?: Wiring | undefined };

/** Runs `body` with the wiring functions going to `wiring`. */
export function withWiring<T>(wiring: Wiring, body: () => T): T {
  const outer = shared[ACTIVE];
  shared[ACTIVE] = wiring;
  try {
    return body();
  } finally {
    shared[ACTIVE] = outer;
  }
}

/** The builder at work. `caller` names the function that needs it, for the error. */
export function activeWiring(caller: string): Wiring {
  const wiring = shared[ACTIVE];
  if (wiring) return wiring;
  throw new TaskflowError(
    "invalid",
    `${caller}() works only in wiring: a DAG's flow method or a @taskGroup. In a test, run the pipeline with runDag from "taskflow-ts/testing".`,
  );
}
