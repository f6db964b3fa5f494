import type { DagManifest } from "@taskflow/sdk/manifest";
import { runWithKey } from "../store/dag-history.js";
import { hasRoom, type MissedTicks, readLastTick, type ScheduleRow } from "../store/schedules.js";
import { recordMissedTicks } from "./missed-ticks.js";
import { keyOf, type Source, type Starter } from "./source.js";
import { isOnce, type Ticks } from "./ticks.js";

/** A running server that is later than this for a tick, as after a laptop's sleep, counts as having been down. */
const MOST_LATE = 60_000;
/** A worker is warmed this long before a tick, so that the run's first task need not wait for a process. */
const WARM_AHEAD = 2000;

export interface TimeContext extends Starter {
  build: string;
  /** When this server started. */
  upSince: number;
  /** Called shortly before a tick is due. */
  approaching(dagId: string, tick: number): void;
  /** Called once a tick has its run. */
  fired(dagId: string, tick: number): void;
  /** Called for ticks that get no run. */
  missed(dagId: string, ticks: MissedTicks): void;
}

/** Starts a run for each tick of a DAG. */
export function timeSource(context: TimeContext, dag: DagManifest, ticks: Ticks, row: ScheduleRow): Source {
  const once = isOnce(dag);
  return async (now) => {
    let tick = once ? onlyTick(dag, ticks, row) : firstOwedTick(dag, ticks, row);
    if (tick === undefined) return Infinity;
    if (tick - WARM_AHEAD > now) return tick - WARM_AHEAD;
    if (tick > now) {
      const recent = row.last_tick !== null && row.last_tick >= Math.max(context.upSince, now - WARM_AHEAD);
      if (!recent && dag.tasks.some((task) => "code" in task)) context.approaching(dag.id, tick);
      return tick;
    }
    if (!dag.catchup && !once && tick < Math.max(context.upSince, now - MOST_LATE)) {
      const first = tick;
      tick = ticks.latest(now)!;
      const missed = tick > first && (await recordMissedTicks(context.db, dag.id, ticks, { first, latest: tick }));
      if (missed) context.missed(dag.id, missed);
    }

    const next = ticks.after(tick) ?? Infinity;
    if (dag.catchup && next <= now) {
      const stored = (await readLastTick(context.db, dag.id)) ?? -Infinity;
      if (stored >= tick) {
        row.last_tick = stored;
        return now;
      }
      if (!(await hasRoom(context.db, dag, "scheduled"))) return "room";
    }
    const idempotencyKey = once && !dag.startDate ? keyOf("once") : keyOf("tick", new Date(tick).toISOString());
    // `last_tick` may have lagged when the DAG was renamed, and a key holds only within one id.
    const hasRun = dag.formerly && (await runWithKey(context.db, dag.id, idempotencyKey));
    if (!hasRun)
      await context.scheduler.trigger({
        dagId: dag.id,
        build: context.build,
        kind: "scheduled",
        ...ticks.at(tick),
        latestUntil: next,
        idempotencyKey,
      });
    row.last_tick = tick;
    context.fired(dag.id, tick);
    return next - WARM_AHEAD;
  };
}

/** The tick of `@once`, if it has no run yet. It is owed however late. Without `startDate` it is when the schedule became active. */
function onlyTick({ startDate, endDate }: DagManifest, ticks: Ticks, row: ScheduleRow): number | undefined {
  if (startDate) return ticks.after(row.last_tick ?? -Infinity);
  const hasEnded = endDate !== undefined && Date.parse(endDate) < row.active_since!;
  return row.last_tick === null && !hasEnded ? row.active_since! : undefined;
}

/** The earliest tick that has no run yet and is owed one, be it in the past or the future. */
function firstOwedTick(dag: DagManifest, ticks: Ticks, row: ScheduleRow): number | undefined {
  const last = row.last_tick ?? -Infinity;
  if (!dag.catchup) return ticks.after(Math.max(last, row.active_since! - 1));
  if (dag.startDate === undefined) return ticks.after(row.last_tick ?? row.deployed_at! - 1);
  return ticks.after(last);
}
