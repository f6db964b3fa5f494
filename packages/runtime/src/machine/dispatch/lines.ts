/** The ready ranges, sorted into lines. All ranges of a line need the same things, so only the first is checked. */
import { DEFAULT_QUEUE } from "@taskflow/sdk/states";
import TinyQueue from "tinyqueue";
import type { TaskPlan } from "../../graph/plan.js";
import type { Reason } from "../../graph/types.js";
import type { Placement } from "../../runners/types.js";
import { needsOf } from "../limits/index.js";
import type { Need } from "../limits/limit.js";
import type { Facts } from "../types.js";
import { BusyKeys } from "./busy-keys.js";
import { byRank, firstOf, type ReadyRange } from "./range.js";

export class Line {
  readonly ranges = new TinyQueue<ReadyRange>([], byRank);
  /** Why the first range did not start in the last dispatch. */
  reason: Reason | undefined;
  /** What each job needs, apart from its keys. */
  readonly needs: readonly Need[];
  readonly busyKeys: BusyKeys | undefined;

  constructor(
    readonly placement: Placement,
    needs: readonly Need[],
  ) {
    const prefixes = needs[0]?.byKey && needs.filter(({ byKey }) => byKey);
    this.needs = prefixes ? needs.slice(prefixes.length) : needs;
    this.busyKeys = prefixes && new BusyKeys(this, prefixes);
  }

  get first(): ReadyRange | undefined {
    return firstOf(this.ranges);
  }

  get isEmpty(): boolean {
    return !this.first && !this.busyKeys?.aside.size;
  }
}

/** What the ranges of one line have in common. `key` spells it out. */
interface Demand {
  key: string;
  placement: Placement;
  needs: readonly Need[];
}

export class Lines {
  #lines = new Map<string, Line>();
  /** The demand of each task whose needs are the same in all its runs. */
  #demands = new WeakMap<TaskPlan, Demand>();

  constructor(private readonly facts: Facts) {}

  get isEmpty(): boolean {
    for (const line of this.#lines.values()) if (!line.isEmpty) return false;
    return true;
  }

  push(range: ReadyRange): void {
    const isUsual = range.settings === range.task.manifest.options;
    let demand = isUsual ? this.#demands.get(range.task) : undefined;
    if (demand?.placement.build !== range.record.row.build) {
      demand = this.#demandOf(range);
      if (isUsual && demand.needs.every(({ shared }) => shared)) this.#demands.set(range.task, demand);
    }
    let line = this.#lines.get(demand.key);
    if (!line) this.#lines.set(demand.key, (line = new Line(demand.placement, demand.needs)));
    range.holder = line;
    line.ranges.push(range);
  }

  #demandOf(range: ReadyRange): Demand {
    const { build } = range.record.row;
    const { queue = DEFAULT_QUEUE } = range.settings;
    const { options, fingerprint } = range.task.manifest;
    // Memory can be limited only for a whole process.
    const isolation = (options.memory === undefined && options.isolation) || "process";
    // What another task left in a module would go into a cached result, and could not be compared.
    const onlyFor = fingerprint?.sharesState ? fingerprint.code : undefined;
    const needs = needsOf(range, this.facts);
    let key = `${build}\0${queue}\0${isolation}`;
    if (onlyFor) key += `\0${onlyFor}`;
    for (const { resource, amount, size } of needs) key += `\0${resource}\0${amount}\0${size}`;
    return { key, placement: { build, queue, isolation, onlyFor }, needs };
  }

  /** The lines that have ranges. */
  open(): Line[] {
    for (const [key, line] of this.#lines) if (line.isEmpty) this.#lines.delete(key);
    return [...this.#lines.values()];
  }

  /** Asks the limits about every range again, after the facts have changed. */
  resort(): void {
    const lines = this.#lines;
    this.#lines = new Map();
    this.#demands = new WeakMap();
    for (const { ranges, busyKeys } of lines.values())
      for (const { data } of [ranges, ...(busyKeys?.aside.values() ?? [])])
        for (const range of data) if (range.count > 0) this.push(range);
  }
}
