/**
 * The attempts that count against pools' rates. An attempt holds a claim on a rate from its reservation until its worker
 * says that it has started, and is then counted here for the rate's `per`. So a slow start cannot crowd a later window.
 */
import type { StartRow } from "../../store/rows.js";
import type { Need } from "../limits/limit.js";
import { RATE_PREFIX } from "../limits/rate.js";
import type { Output } from "../output.js";
import type { Facts } from "../types.js";

/** Starts are rounded up to a step, so that an owner has about this many rows for a rate, however high it is. */
const STEPS = 100;
/** The longest that a worker is taken to need between noting a start and the method's first line, in milliseconds. */
const MARGIN = 10;

export class Starts {
  /** When a rate that has refused a range next has more room. */
  wakeAt = Infinity;
  #own: StartRow[] = [];
  #others: readonly StartRow[] = [];
  readonly #unsaved = new Set<StartRow>();

  constructor(
    private readonly owner: string,
    private readonly facts: Facts,
  ) {}

  setOthers(rows: readonly StartRow[]): void {
    this.#others = rows;
  }

  /** Whether `wakeAt` has come, which is then forgotten. */
  takeAlarm(): boolean {
    if (this.wakeAt > this.facts.now) return false;
    this.wakeAt = Infinity;
    return true;
  }

  /** Counts an attempt that has started by now. */
  add({ resource, size, per = 0 }: Need): void {
    const margin = Math.min(per / STEPS, MARGIN);
    const step = size > STEPS ? per / STEPS : margin;
    const time = Math.ceil(Math.ceil((this.facts.now + margin) / step) * step);
    let row = this.#own.findLast((each) => each.resource === resource && each.started_by === time);
    if (!row) this.#own.push((row = { resource, started_by: time, owner: this.owner, attempts: 0 }));
    row.attempts++;
    this.#unsaved.add(row);
  }

  /** Whether at most `most` attempts have started in the window that ends now. If not, it sets `wakeAt`. */
  areWithin({ resource, per = 0 }: Need, most: number): boolean {
    let [count, firstEnd] = [0, Infinity];
    for (const row of [...this.#own, ...this.#others]) {
      if (row.resource !== resource || row.started_by + per <= this.facts.now) continue;
      count += row.attempts;
      firstEnd = Math.min(firstEnd, row.started_by + per);
    }
    if (count > most) this.wakeAt = Math.min(this.wakeAt, firstEnd);
    return count <= most;
  }

  /** Buffers the new starts, and the removal of the starts, of any owner, that no longer count. */
  publish(output: Output): void {
    if (this.#own.length + this.#others.length === 0) return;
    const { now, rates } = this.facts;
    const keep = (row: StartRow): boolean => {
      const counts = row.started_by + (rates?.get(row.resource.slice(RATE_PREFIX.length))?.per ?? -Infinity) > now;
      if (!counts) output.remove("startsOfTime", row);
      else if (this.#unsaved.has(row)) output.put("starts", row);
      return counts;
    };
    [this.#own, this.#others] = [this.#own.filter(keep), this.#others.filter(keep)];
    this.#unsaved.clear();
  }
}
