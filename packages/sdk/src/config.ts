import type { CallbackEvent } from "./notifier.js";
import type { ListenerMethod } from "./states.js";

/** Hears the events of every DAG. */
export type Listener = { [Method in ListenerMethod]?: (event: CallbackEvent) => unknown };

/** The default export of `taskflow.config.ts`. */
export interface Config {
  /** Default: none. */
  listeners?: readonly Listener[];
}
