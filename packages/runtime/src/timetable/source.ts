import type { Scheduler } from "../shell/scheduler.js";
import type { Database } from "../store/database.js";

/**
 * A step of a time schedule, an asset schedule, a backfill or a rerun. It starts the next run if one is due, and returns when to
 * call it again: a time, or `"room"` for after one of the DAG's runs has ended. An asset schedule is also called after each asset event.
 * Every start is idempotent, so a step may be cut off anywhere and may race with other servers.
 */
export type Source = (now: number) => Promise<NextCall>;

export type NextCall = number | "room";

/** How often, in milliseconds, the store is asked what other processes have changed. */
export const POLL_INTERVAL = 250;

/** What the timetable needs of a scheduler. */
export type RunStarter = Pick<Scheduler, "trigger" | "triggerAll" | "command" | "warm" | "onCommit" | "isStopping">;

/** What sources act on. */
export interface Starter {
  db: Database;
  scheduler: RunStarter;
}

/** The `idempotencyKey` of a run that the timetable starts. */
export function keyOf(...parts: (string | number)[]): string {
  return ["taskflow", ...parts].join(":");
}
