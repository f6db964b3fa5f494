/** Counts the use of the pools and the processes in a forecast, and the waits for them. */
import { mapKey } from "../graph/map-key.js";
import type { Reason } from "../graph/types.js";
import type { Line } from "../machine/dispatch/lines.js";
import type { Ready } from "../machine/types.js";
import type { Outlook } from "../queries/shapes/forecast.js";
import { isoTime } from "../queries/sql.js";
import type { Held, Job } from "../runners/types.js";

const POOL = "pool:";

/** Names the pools among these needs. Attempts that take the same pools wait for the same things. */
function poolsIn(needs: readonly Held[]): string {
  return needs.reduce((names, { resource }) => (resource.startsWith(POOL) ? `${names}\0${resource}` : names), "");
}

/** `before` is the length of the earlier periods. */
interface Period {
  from: number;
  to: number;
  before: number;
}

function lengthUntil(periods: readonly Period[], time: number): number {
  const period = periods.findLast(({ from }) => from <= time);
  return period ? period.before + Math.min(time, period.to) - period.from : 0;
}

/** One pool, or the processes. An attempt's wait for it is the part of its time in line in which this held the line back. */
class Meter {
  used = 0;
  peak = 0;
  peakAt: number | undefined;
  /** The integral of `used` over time. */
  usedTime = 0;
  readonly waits = { attempts: 0, waited: 0, stillWaiting: 0, longestWait: 0 };
  #waitTime = 0;
  /** When it held back a line, in order, by that line's `poolsIn`. */
  readonly #periods = new Map<string, Period[]>();

  pass(from: number, to: number): void {
    if (this.used > this.peak) [this.peak, this.peakAt] = [this.used, from];
    this.usedTime += this.used * (to - from);
  }

  holdBack(pools: string, from: number, to: number): void {
    const periods = this.#periods.get(pools) ?? [];
    const last = periods.at(-1);
    if (last && last.to >= from) last.to = to;
    else periods.push({ from, to, before: lengthUntil(periods, from) });
    this.#periods.set(pools, periods);
  }

  /** Counts attempts that were queued at that time, and gives their wait. */
  count(pools: string, attempts: number, queuedAt: number): number {
    const periods = this.#periods.get(pools) ?? [];
    const wait = lengthUntil(periods, Infinity) - lengthUntil(periods, queuedAt);
    this.waits.attempts += attempts;
    if (wait > 0) this.waits.waited += attempts;
    this.waits.longestWait = Math.max(this.waits.longestWait, wait);
    this.#waitTime += attempts * wait;
    return wait;
  }

  report(): Outlook["processes"] {
    return { peak: this.peak, ...this.waits, meanWait: Math.round(this.#waitTime / (this.waits.waited || 1)) };
  }
}

export class Tally {
  attempts = 0;
  readonly #processes = new Meter();
  /** By resource. */
  readonly #pools: Map<string, Meter>;

  constructor(private readonly sizes: ReadonlyMap<string, number>) {
    this.#pools = new Map([...sizes.keys()].sort().map((name) => [POOL + name, new Meter()]));
  }

  /** A job begins to hold what it needs, or with -1 stops. */
  use({ needs = [] }: Job, sign: 1 | -1): void {
    this.#processes.used += sign;
    for (const { resource, amount } of needs) {
      const meter = this.#pools.get(resource);
      if (meter) meter.used += sign * amount;
    }
  }

  /** Counts the attempts that start now. A sensor's later checks are the same attempt. */
  started({ reserved, instances }: Ready, now: number): void {
    if (reserved.length === 0) return;
    const queuedAt = new Map<string, number>();
    for (const row of instances)
      if (row.started_at === now) queuedAt.set(`${row.run_id} ${row.map_key} ${row.task_id}`, row.queued_at!);
    for (const { runs, attempts, needs = [] } of reserved) {
      const time = queuedAt.get(`${runs[0]!.runId} ${mapKey(attempts[0]!.mapIndex)} ${attempts[0]!.taskId}`);
      if (time === undefined) continue;
      this.attempts++;
      for (const meter of this.#metersOf(needs)) meter.count(poolsIn(needs), 1, time);
    }
  }

  /** Time passes, in which nothing changes. */
  pass(from: number, to: number, lines: readonly Line[]): void {
    if (to === from) return;
    this.#processes.pass(from, to);
    for (const meter of this.#pools.values()) meter.pass(from, to);
    for (const { first, reason, needs } of lines) if (first) this.#meterOf(reason)?.holdBack(poolsIn(needs), from, to);
  }

  /** `lines` are those that still wait at the end, after this long. */
  report(length: number, lines: readonly Line[]): Pick<Outlook, "attempts" | "peakAt" | "processes" | "pools"> {
    for (const { reason, ranges, needs } of lines) {
      const meter = this.#meterOf(reason);
      for (const { count, queuedAt } of ranges.data)
        if (count > 0 && meter?.count(poolsIn(needs), count, queuedAt)) meter.waits.stillWaiting += count;
    }
    const pools = [...this.#pools].map(([resource, meter]) => {
      const name = resource.slice(POOL.length);
      const slots = this.sizes.get(name)!;
      return { name, slots, load: meter.usedTime / (slots * length || 1), ...meter.report() };
    });
    return {
      attempts: this.attempts,
      peakAt: isoTime(this.#processes.peakAt),
      processes: this.#processes.report(),
      pools,
    };
  }

  #metersOf(needs: readonly Held[]): Meter[] {
    return [this.#processes, ...needs.flatMap(({ resource }) => this.#pools.get(resource) ?? [])];
  }

  #meterOf(reason: Reason | undefined): Meter | undefined {
    if (reason?.type === "process" || reason?.type === "worker") return this.#processes;
    return reason && "pool" in reason ? this.#pools.get(POOL + reason.pool) : undefined;
  }
}
