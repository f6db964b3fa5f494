import type { Command, Committed, RunRequest } from "../scheduler/types.js";
import type { Database } from "../store/database.js";

/** Something that starts runs: a time schedule, an asset schedule or a backfill. */
export interface Source {
  readonly dagId: string;
  /** Whether each new asset event calls for a step. */
  readonly onAssets?: boolean;
  /**
   * Starts the next run if one is due, and returns when to ask again: a time, `"room"` for after one of the DAG's runs
   * has ended, or `"asset"` for after the next asset event. Every start is idempotent, so a step may be cut off anywhere
   * and may race with other servers.
   */
  step(now: number): Promise<Wait>;
}

export type Wait = number | "room" | "asset";

/** How often, in milliseconds, the store is asked what other processes have changed. */
export const POLL_INTERVAL = 250;

/** What the timetable needs of a scheduler. */
export interface RunStarter {
  trigger(request: RunRequest): Promise<unknown>;
  triggerAll(requests: readonly RunRequest[]): Promise<unknown>;
  command(runId: string, command: Command): Promise<unknown>;
  /** Has a worker load a DAG's code. */
  warm(build: string, dagId: string): void;
  /** Returns a function that stops the calls. */
  onCommit(listener: (committed: Committed) => void): () => void;
}

/** What sources act on. */
export interface Starter {
  db: Database;
  scheduler: RunStarter;
}

/** The `idempotencyKey` of a run that the timetable starts. */
export function keyOf(...parts: (string | number)[]): string {
  return ["taskflow", ...parts].join(":");
}
