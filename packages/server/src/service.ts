import type { Scheduler, Scope, sharedCommits, Store } from "@taskflow/runtime/api";
import type { Logger } from "pino";
import type { Caller } from "./access/callers.js";
import type { EventOperation, Input, Operation, Output, Status } from "./api/types.js";
import type { Events } from "./events.js";
import type { Paced } from "./pacing.js";

/** What the HTTP side works with. */
export interface Service {
  store: Store;
  scheduler: Scheduler;
  /** Takes up a change to the schedules or the current build at once. */
  refresh(): Promise<void>;
  /** Where people reach the server, with any path prefix. */
  address(): string;
  events: Events;
  paced: Paced;
  /** Makes a write in a commit that it shares with those of other calls. */
  commit: ReturnType<typeof sharedCommits>;
  log: Logger;
  status: Pick<Status, "version" | "mode" | "buildErrors" | "draining">;
  /** Whether the project's sources have edits that the current build lacks. */
  hasUnbuiltEdits(): Promise<boolean>;
  /** Aborts when the server closes, which ends the streams. */
  closing: AbortSignal;
}

/** One call of an operation. */
export interface Call extends Service {
  caller: Caller;
  /** The DAGs for which the caller has the route's permission. */
  scope: Scope;
  /** Aborts when the caller has gone, or the server closes. */
  signal: AbortSignal;
}

type Answer<Name extends Operation> = Name extends EventOperation | "downloadLog"
  ? AsyncIterable<Output<Name>>
  : Output<Name>;

/** The code behind the operations of a route table. A stream's handler checks its input before it gives the stream. */
export type Handlers<Routes> = {
  [Name in keyof Routes & Operation]: (input: Input<Name>, call: Call) => Promise<Answer<Name>>;
};

/** Adds `unbuilt` to what a repair gives, unless that keeps the runs on their own builds. */
export async function withUnbuilt<Result extends object>(
  { hasUnbuiltEdits }: Service,
  original: boolean | undefined,
  result: Result,
): Promise<Result & { unbuilt?: true }> {
  return !original && (await hasUnbuiltEdits()) ? { ...result, unbuilt: true } : result;
}
