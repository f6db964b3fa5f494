/** Which logical date a `waitFor` waits for. */
import type { Scheduled } from "./ticks.js";

/** A `waitFor` node's offset, with the logical date and the zone of the run that waits. */
export interface WaitingNode {
  logicalDate: number;
  timezone?: string | undefined;
  offset?: number | undefined;
  inDays?: boolean | undefined;
}

export interface AwaitedDate {
  logicalDate: number;
  /** Set if the other DAG has a time schedule of which that date is no tick. It is the error for when there is no such run. */
  noTick?: string | undefined;
}

export async function awaitedDate(waiter: WaitingNode, other: Scheduled | undefined): Promise<AwaitedDate> {
  const { logicalDate, timezone, offset = 0, inDays = false } = waiter;
  const elapsed = logicalDate - offset;
  // Only a calendar or a schedule needs the cron library to load.
  if (!inDays && !other?.schedule) return { logicalDate: elapsed };
  return (await import("./awaited-tick.js")).awaitedTick({ logicalDate, elapsed, timezone, inDays }, other);
}
