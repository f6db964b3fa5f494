import type { ConfigManifest, DagManifest } from "@taskflow/sdk/manifest";
import type { Queries } from "../store/database.js";
import { type MissedTicks, readSchedules } from "../store/schedules.js";
import { ticksOf } from "../timetable/ticks.js";

/** How a DAG's schedule stands. */
export interface ScheduleStatus {
  paused: boolean;
  /** The next tick in the future, unless the DAG is paused. */
  nextTick: number | undefined;
  /** Why the schedule could not start its last run. */
  error: string | undefined;
  /** How many ticks have got no run in all, and the ends of the latest gap. */
  missed: MissedTicks | undefined;
}

/** Reads all schedules at once, and returns the status of any DAG. */
export async function scheduleStatuses(
  db: Queries,
  now = Date.now(),
  { newDags }: ConfigManifest = {},
): Promise<(dag: DagManifest) => ScheduleStatus> {
  const rows = await readSchedules(
    db,
    newDags === "paused" ? "" : "WHERE paused = 1 OR error IS NOT NULL OR missed_ticks > 0",
  );
  return (dag) => {
    const row = rows.get(dag.id);
    const paused = row ? row.paused === 1 : newDags === "paused" && dag.schedule !== undefined;
    return {
      paused,
      error: row?.error ?? undefined,
      missed: row?.missed_ticks ? { count: row.missed_ticks, from: row.missed_from!, to: row.missed_to! } : undefined,
      // Finding a tick is costly, and a filter or a count reads only `paused`.
      get nextTick() {
        return paused ? undefined : ticksOf(dag)?.after(now);
      },
    };
  };
}
