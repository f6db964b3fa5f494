import type { DagManifest } from "@taskflow/sdk/manifest";
import { keyOf, type Source, type Starter, type Wait } from "./source.js";
import { firstOwedTick, hasRoom, type ScheduleRow } from "./state.js";
import type { Ticks } from "./ticks.js";

/** A running server that is later than this for a tick, as after a laptop's sleep, counts as having been down. */
const MOST_LATE = 60_000;
/** A worker is warmed this long before a tick, so that the run's first task need not wait for a process. */
const WARM_AHEAD = 2000;

export interface TimeContext extends Starter {
  build: string;
  /** When this server started. */
  upSince: number;
  /** Hears of a tick that is about to be due. */
  approaching(dagId: string, tick: number): void;
  /** Hears of a tick that has its run. */
  fired(dagId: string, tick: number): void;
}

/** Starts a run for each tick of a DAG. */
export class TimeSource implements Source {
  readonly dagId: string;

  constructor(
    private readonly context: TimeContext,
    private readonly dag: DagManifest,
    private readonly ticks: Ticks,
    private readonly row: ScheduleRow,
  ) {
    this.dagId = dag.id;
  }

  async step(now: number): Promise<Wait> {
    const { context, dag, ticks, row } = this;
    let tick = firstOwedTick(dag, ticks, row);
    if (tick === undefined) return Infinity;
    if (tick - WARM_AHEAD > now) return tick - WARM_AHEAD;
    if (tick > now) {
      const recent = row.last_tick !== null && row.last_tick >= Math.max(context.upSince, now - WARM_AHEAD);
      if (!recent && dag.tasks.some((task) => "code" in task)) context.approaching(dag.id, tick);
      return tick;
    }
    if (!dag.catchup && tick < Math.max(context.upSince, now - MOST_LATE)) tick = ticks.latest(now)!;

    const next = ticks.after(tick) ?? Infinity;
    const isLatest = next > now;
    if (dag.catchup && !isLatest) {
      const sql = "SELECT last_tick FROM schedules WHERE dag_id = ? AND last_tick >= ?";
      const ahead = await context.db.get<{ last_tick: number }>(sql, [dag.id, tick]);
      if (ahead) {
        row.last_tick = ahead.last_tick;
        return now;
      }
      if (!(await hasRoom(context.db, dag, "scheduled"))) return "room";
    }
    await context.scheduler.trigger({
      dagId: dag.id,
      build: context.build,
      kind: "scheduled",
      ...ticks.at(tick),
      isLatest,
      idempotencyKey: keyOf("tick", new Date(tick).toISOString()),
    });
    row.last_tick = tick;
    context.fired(dag.id, tick);
    return next - WARM_AHEAD;
  }
}
