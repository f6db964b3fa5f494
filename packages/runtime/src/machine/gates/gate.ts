import type { Ending, Reason } from "../../graph/types.js";
import type { InstanceSettings } from "../../runners/types.js";
import type { ReadyRange } from "../dispatch/range.js";
import type { Routine } from "../routines.js";
import type { Watches } from "../watches.js";

/** What becomes of one instance: it goes on with these settings, or it ends without an attempt. */
export type GateVerdict = { settings: InstanceSettings } | { ending: Ending };

export interface GateContext {
  watches: Watches;
  /** Says why the range waits. */
  showReason(reason: Reason): void;
}

/** What a ready instance must pass before it gets in line. A gate is a file in this folder, and an entry in `GATES`. */
export interface Gate {
  applies(range: ReadyRange): boolean;
  /** Lets the whole range pass, or gives verdicts for its first instances. It is then asked about the rest. */
  check(range: ReadyRange, context: GateContext): Routine<"pass" | GateVerdict[]>;
}
