import type { ErrorInfo } from "./errors.js";
import type { CallbackName, ListenerMethod, MapIndex, RunState, TaskState } from "./states.js";

/** What a callback, notifier or listener is told. The task fields are absent when the event is about a whole run. */
export interface CallbackEvent {
  /** The same on every delivery of this event, so a receiver can drop repeats. */
  eventId: string;
  /** The callback option or listener method that is being called. */
  type: CallbackName | ListenerMethod;
  /** This and `runId` are empty for an update of an asset that no task made. */
  dagId: string;
  runId: string;
  taskId?: string;
  mapIndex?: MapIndex;
  /** Counts from 1; 0 for a task that never started. */
  attempt?: number;
  state: TaskState | RunState;
  error?: ErrorInfo;
  /** The run's params, with the task's own laid over them. */
  params: Record<string, unknown>;
  logicalDate: Date;
  /** Opens the attempt's log, or the run, in the web app. */
  logUrl: string;
  /** The last lines of the attempt's log, for failures and retries. */
  logTail?: string;
  /** The asset's URI, for `onAssetUpdated`. */
  asset?: string;
}

/** What a listener is told. */
export interface ListenerEvent extends CallbackEvent {
  /** When it happened, which may be long before it is delivered. */
  time: Date;
  dataInterval: { start: Date; end: Date };
  /** How often a clear, a resume or a mark had opened the run again after it had ended. */
  reopenings: number;
  /** When the task's attempt, or the run, started. Absent if it has not, or if it ended without running. */
  startedAt?: Date;
  /** The task's options of these names. */
  inlets?: readonly string[];
  outlets?: readonly string[];
}

/** A reusable callback. Extend it, or pass any object with a `notify` method. */
export abstract class Notifier {
  /** Delivers the event. A throw is tried again for a day, and never changes a task's state. */
  abstract notify(event: CallbackEvent): unknown;
}

/** The value of a callback option: a function, a notifier, or an array of them. */
export type Callback = CallbackTarget | readonly CallbackTarget[];
/** One receiver of an event. */
export type CallbackTarget = ((event: CallbackEvent) => unknown) | Notifier;
