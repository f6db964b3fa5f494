/** The ready entries, sorted into lines. All entries of a line need the same things, so its first speaks for all. */
import { DEFAULT_POOL, DEFAULT_QUEUE } from "@taskflow/sdk/states";
import TinyQueue from "tinyqueue";
import type { Reason } from "../graph/types.js";
import type { Placement } from "../runners/types.js";
import { Limit, type Limits } from "./limits.js";
import type { Entry } from "./live-run.js";

/** Negative if `a` goes first. */
export function byRank(a: Entry, b: Entry): number {
  return b.priority - a.priority || a.arrival - b.arrival || byIndex(a, b);
}

function byIndex(a: Entry, b: Entry): number {
  const depth = Math.min(a.mapIndex.length, b.mapIndex.length);
  for (let level = 0; level < depth; level++) {
    const order = a.mapIndex[level]! - b.mapIndex[level]!;
    if (order !== 0) return order;
  }
  return a.task.index - b.task.index;
}

/** One thing that a job holds while it runs. */
export interface Need {
  limit: Limit;
  amount: number;
  reason: Reason;
}

export class Line {
  readonly #entries = new TinyQueue<Entry>([], byRank);
  /** Why the first entry did not start in the last dispatch. */
  reason: Reason | undefined;

  /** `needs` ends with the pool, which a task that waits for anything else must not reserve. */
  constructor(
    readonly placement: Placement,
    readonly pool: string,
    readonly slots: number,
    readonly needs: readonly Need[],
  ) {}

  push(entry: Entry): void {
    entry.holder = this;
    this.#entries.push(entry);
  }

  get first(): Entry | undefined {
    while (this.#entries.peek()?.count === 0) this.#entries.pop();
    return this.#entries.peek();
  }
}

export class Lines {
  readonly #lines = new Map<string, Line>();
  readonly #runLimits = new WeakMap<object, Limit>();

  constructor(private readonly limits: Limits) {}

  push(entry: Entry): void {
    const { run, task, settings } = entry;
    const { pool = DEFAULT_POOL, poolSlots = 1, queue = DEFAULT_QUEUE } = settings;
    const { isolation = "process", maxActive } = task.manifest.options;
    const { maxActiveTasks } = run.plan.dag;
    const { build, dag_id: dagId } = run.row;
    let key = `${build}\0${pool}\0${poolSlots}\0${queue}\0${isolation}`;
    if (maxActive !== undefined) key += `\0${dagId}\0${task.id}`;
    if (maxActiveTasks !== undefined) key += `\0${run.id}`;

    let line = this.#lines.get(key);
    if (!line) {
      const needs: Need[] = [];
      if (maxActiveTasks !== undefined) {
        const limit = this.#runLimits.get(run) ?? new Limit(maxActiveTasks);
        this.#runLimits.set(run, limit);
        needs.push({ limit, amount: 1, reason: { type: "max_active_tasks", limit: maxActiveTasks } });
      }
      if (maxActive !== undefined) {
        const limit = this.limits.task(dagId, task.id, maxActive);
        needs.push({ limit, amount: 1, reason: { type: "max_active", limit: maxActive } });
      }
      needs.push({
        limit: this.limits.pool(pool),
        amount: poolSlots,
        reason: { type: "pool", pool, slots: poolSlots },
      });
      line = new Line({ build, queue, isolation }, pool, poolSlots, needs);
      this.#lines.set(key, line);
    }
    line.push(entry);
  }

  /** The lines that have entries, with no limit marked as blocked. */
  open(): Line[] {
    this.limits.unblock();
    const open: Line[] = [];
    for (const [key, line] of this.#lines) {
      if (!line.first) this.#lines.delete(key);
      else {
        for (const { limit } of line.needs) limit.blocked = undefined;
        open.push(line);
      }
    }
    return open;
  }

  get waiting(): boolean {
    for (const line of this.#lines.values()) if (line.first) return true;
    return false;
  }
}
