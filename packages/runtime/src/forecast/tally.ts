/** Counts the use of the pools and the processes in a forecast, and the waits for them. */
import { mapKey } from "../graph/map-key.js";
import type { Reason } from "../graph/types.js";
import type { Line } from "../machine/dispatch/lines.js";
import type { Ready } from "../machine/types.js";
import type { Outlook } from "../queries/shapes/forecast.js";
import { isoTime } from "../queries/sql.js";
import type { Held, Job } from "../runners/types.js";

const POOL = "pool:";

/** One pool, or the processes. An attempt's wait for it is the time for which it held back any line while the attempt was queued. */
class Meter {
  used = 0;
  peak = 0;
  peakAt: number | undefined;
  /** The integral of `used` over time. */
  usedTime = 0;
  readonly waits = { attempts: 0, waited: 0, stillWaiting: 0, longestWait: 0 };
  #waitTime = 0;
  /** When it held back a line, in order. `before` is the length of the earlier periods. */
  readonly #periods: { from: number; to: number; before: number }[] = [];

  pass(from: number, to: number, holdsBack: boolean): void {
    if (this.used > this.peak) [this.peak, this.peakAt] = [this.used, from];
    this.usedTime += this.used * (to - from);
    if (!holdsBack) return;
    const last = this.#periods.at(-1);
    if (last?.to === from) last.to = to;
    else this.#periods.push({ from, to, before: this.#heldUntil(from) });
  }

  /** Counts attempts that were queued at that time, and gives their wait. */
  count(attempts: number, queuedAt: number): number {
    const wait = this.#heldUntil(Infinity) - this.#heldUntil(queuedAt);
    this.waits.attempts += attempts;
    if (wait > 0) this.waits.waited += attempts;
    this.waits.longestWait = Math.max(this.waits.longestWait, wait);
    this.#waitTime += attempts * wait;
    return wait;
  }

  report(): Outlook["processes"] {
    return { peak: this.peak, ...this.waits, meanWait: Math.round(this.#waitTime / (this.waits.waited || 1)) };
  }

  #heldUntil(time: number): number {
    const period = this.#periods.findLast(({ from }) => from <= time);
    return period ? period.before + Math.min(time, period.to) - period.from : 0;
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
      for (const meter of this.#metersOf(needs)) meter.count(1, time);
    }
  }

  /** Time passes, in which nothing changes. */
  pass(from: number, to: number, lines: readonly Line[]): void {
    if (to === from) return;
    const full = new Set(lines.map(({ first, reason }) => first && this.#meterOf(reason)));
    this.#processes.pass(from, to, full.has(this.#processes));
    for (const meter of this.#pools.values()) meter.pass(from, to, full.has(meter));
  }

  /** `lines` are those that still wait at the end, after this long. */
  report(length: number, lines: readonly Line[]): Pick<Outlook, "attempts" | "peakAt" | "processes" | "pools"> {
    for (const { reason, ranges } of lines) {
      const meter = this.#meterOf(reason);
      for (const { count, queuedAt } of ranges.data)
        if (count > 0 && meter?.count(count, queuedAt)) meter.waits.stillWaiting += count;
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
