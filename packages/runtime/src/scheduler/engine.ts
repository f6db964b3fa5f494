import type { Executor } from "../runners/types.js";
import type { Admission } from "./admission.js";
import type { Clock } from "./clock.js";
import type { Creator } from "./creator.js";
import type { Dispatcher } from "./dispatcher.js";
import type { Limits } from "./limits.js";
import type { LiveRun } from "./live-run.js";
import type { Loop } from "./loop.js";
import type { Outbox } from "./outbox.js";
import type { Owner } from "./owner.js";
import type { SchedulerKind, SchedulerStore } from "./types.js";
import type { Watches } from "./watches.js";

/** How long after a step has failed it is tried again, in milliseconds. */
export const STEP_RETRY_DELAY = 500;

/** The parts of one scheduler, as they see each other. */
export interface Engine {
  readonly kind: SchedulerKind;
  readonly store: SchedulerStore;
  readonly owner: Owner;
  readonly clock: Clock;
  readonly executor: Executor;
  readonly loop: Loop;
  readonly limits: Limits;
  readonly dispatcher: Dispatcher;
  readonly outbox: Outbox;
  readonly admission: Admission;
  readonly creator: Creator;
  readonly watches: Watches;
  /** The runs that this scheduler owns. */
  readonly runs: Map<string, LiveRun>;
  /** The web app's address. */
  readonly baseUrl: string;
  /** Posts `action` at `time`. Returns a function that cancels it, even if it is already posted. */
  timer(time: number, action: () => void): () => void;
  /** Posts `action` with what `work` gives, which must not reject. Once the scheduler is closing, that is dropped. */
  later<T>(work: Promise<T>, action: (value: T) => void): void;
  /** Runs an exclusive step that nothing else would repeat, again and again until the store lets it succeed. */
  insist(step: () => Promise<void>): void;
  /** Reports the failure of upkeep that the next poll repeats anyway. */
  background(work: Promise<unknown>): void;
}
