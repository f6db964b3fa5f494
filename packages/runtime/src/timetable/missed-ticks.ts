/** Accounts for the ticks that a schedule without `catchup` passes over. */
import type { Database } from "../store/database.js";
import { type MissedTicks, readSettledTick, saveMissedTicks } from "../store/schedules.js";
import type { Ticks } from "./ticks.js";

/** Past this many ticks, the count is estimated from their spacing. */
const MOST_COUNTED = 1000;

/** How many ticks there are from one to another, with both. */
export function countTicks(ticks: Ticks, from: number, to: number): number {
  let [count, tick] = [1, from];
  for (; tick < to && count < MOST_COUNTED; count++) tick = ticks.after(tick)!;
  return tick < to ? 1 + Math.round(((count - 1) * (to - from)) / (tick - from)) : count;
}

/** Stores the ticks from `first` until before `latest` that no server has run or counted, and gives them. */
export async function recordMissedTicks(
  db: Database,
  dagId: string,
  ticks: Ticks,
  { first, latest }: { first: number; latest: number },
): Promise<MissedTicks | undefined> {
  for (;;) {
    const from = ticks.after(Math.max(first - 1, await readSettledTick(db, dagId, latest)));
    if (from === undefined || from >= latest) return undefined;
    const to = ticks.at(latest).intervalStart;
    const missed = { count: countTicks(ticks, from, to), from, to };
    if (await saveMissedTicks(db, dagId, missed)) return missed;
  }
}
