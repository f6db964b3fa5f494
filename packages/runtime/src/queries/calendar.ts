import type { RunState } from "@taskflow/sdk/states";
import type { Store } from "../store.js";
import { ofDag, REPAIRED_BY } from "../store/dag-history.js";
import { currentPlan } from "./current.js";
import type { Calendar } from "./shapes/dags.js";
import { COUNT } from "./sql.js";

/** Every zone's offset is a multiple of this, so the runs of one quarter of an hour share their day. */
const QUARTER_MS = 15 * 60_000;
const DAY_MS = 86_400_000;

/** A DAG's runs of one year, counted by day in the DAG's time zone. Default: the year of its latest run, or this one. */
export async function getCalendar(store: Store, dagId: string, wanted?: number): Promise<Calendar> {
  const { timezone = "UTC" } = (await currentPlan(store, dagId)).dag;
  const parts = new Intl.DateTimeFormat("en-US", {
    timeZone: timezone,
    year: "numeric",
    month: "2-digit",
    day: "2-digit",
  });
  const dayOf = (time: number): string => {
    const [month, day, year] = parts.format(time).split("/");
    return `${year!.padStart(4, "0")}-${month}-${day}`;
  };
  const [dag, ...ids] = await ofDag(store.db, dagId);
  const span = await store.db.get<{ first: number | null; last: number | null }>(
    `SELECT (SELECT min(logical_date) FROM runs WHERE ${dag}) AS first,
       (SELECT max(logical_date) FROM runs WHERE ${dag}) AS last`,
    [...ids, ...ids],
  );
  const yearOf = (time: number | null): number => Number.parseInt(dayOf(time ?? Date.now()));
  const [first, last] = [yearOf(span!.first), yearOf(span!.last)];
  const year = wanted ?? last;

  const rows = await store.db.all<{ at: number; state: RunState; count: number; repaired: number }>(
    `SELECT min(logical_date) AS at, state, ${COUNT} AS count, CAST(count(${REPAIRED_BY}) AS INTEGER) AS repaired FROM runs
     WHERE ${dag} AND logical_date >= ? AND logical_date < ?
     GROUP BY floor(logical_date / ${QUARTER_MS}), state ORDER BY at`,
    [...ids, Date.UTC(year, 0) - DAY_MS, Date.UTC(year + 1, 0) + DAY_MS],
  );
  const days = new Map<string, Calendar["days"][number]>();
  for (const { at, state, count, repaired } of rows) {
    const date = dayOf(at);
    if (Number.parseInt(date) !== year) continue;
    const day = days.get(date) ?? days.set(date, { date, counts: {} }).get(date)!;
    if (count > repaired) day.counts[state] = (day.counts[state] ?? 0) + count - repaired;
    if (repaired > 0) day.repaired = (day.repaired ?? 0) + repaired;
  }
  const years = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  return { year, timezone, years, days: [...days.values()] };
}
