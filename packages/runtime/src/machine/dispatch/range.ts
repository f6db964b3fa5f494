import type { MapIndex } from "@taskflow/sdk/states";
import type TinyQueue from "tinyqueue";
import type { TaskPlan } from "../../graph/plan.js";
import { advance } from "../../graph/spans.js";
import type { Inputs, Reason } from "../../graph/types.js";
import type { InstanceSettings } from "../../runners/types.js";
import type { Instance } from "../run/instance.js";
import type { RunRecord } from "../run/record.js";

/** The execution that a range belongs to. */
export interface RangeSource {
  readonly record: RunRecord;
  /** The ranges that have instances left. */
  readonly ranges: Set<ReadyRange>;
  /** Makes the instance at an index, which counts as active from then on. */
  activate(task: TaskPlan, mapIndex: MapIndex): Instance;
  lastAttempt(task: TaskPlan, mapIndex: MapIndex): number;
  inputs(instance: Pick<Instance, "task" | "mapIndex">): Inputs;
}

/** Consecutive instances that may start and have not. They become `Instance`s only when they are taken. */
export class ReadyRange {
  readonly record: RunRecord;
  queuedAt: number;
  /** The task's options, or what a gate made of them. */
  settings: InstanceSettings;
  /** For `maxActiveBy`: the hash of each instance's key, from the last index `from` on, and by hash the keys that `why` may name. */
  keys: { from: number; list: readonly string[]; names: ReadonlyMap<string, string> } | undefined;
  /** What holds it back: a gate, or its line. */
  holder: { reason: Reason | undefined } | undefined;

  /**
   * @param count 0 once all are taken or dropped.
   * @param arrival Its place in line among ranges of the same priority.
   * @param instance Set if the range is a single instance that has a row.
   */
  constructor(
    readonly source: RangeSource,
    readonly task: TaskPlan,
    public mapIndex: MapIndex,
    public count: number,
    readonly arrival: number,
    public instance?: Instance,
  ) {
    this.record = source.record;
    this.queuedAt = source.record.facts.now;
    this.settings = task.manifest.options;
    source.ranges.add(this);
  }

  get priority(): number {
    return this.settings.priority ?? 0;
  }

  /** The index of the instance at `offset`, and the number of the attempt that it would start. */
  attemptAt(offset: number): { taskId: string; mapIndex: MapIndex; attempt: number } {
    const mapIndex = advance(this.mapIndex, offset);
    const attempt = this.instance?.nextAttempt ?? this.source.lastAttempt(this.task, mapIndex) + 1;
    return { taskId: this.task.id, mapIndex, attempt };
  }

  takeFirst(): Instance {
    const instance = this.instance ?? this.source.activate(this.task, this.mapIndex);
    if (this.count === 1) this.drop();
    else this.#skip(1);
    return instance;
  }

  /** A range with the same place in line and the same settings, for an instance that was taken from this one. */
  forInstance(instance: Instance): ReadyRange {
    return this.#copyTo(new ReadyRange(this.source, instance.task, instance.mapIndex, 1, this.arrival, instance));
  }

  /** Moves its first instances, fewer than all, to a range of their own with the same place in line. */
  splitOff(count: number): ReadyRange {
    const head = new ReadyRange(this.source, this.task, this.mapIndex, count, this.arrival);
    this.#skip(count);
    return this.#copyTo(head);
  }

  #skip(count: number): void {
    this.mapIndex = advance(this.mapIndex, count);
    this.count -= count;
  }

  #copyTo(other: ReadyRange): ReadyRange {
    other.queuedAt = this.queuedAt;
    other.settings = this.settings;
    other.keys = this.keys;
    return other;
  }

  keyAt(offset: number): string {
    return this.keys!.list[(this.mapIndex.at(-1) ?? 0) + offset - this.keys!.from]!;
  }

  drop(): void {
    this.count = 0;
    this.source.ranges.delete(this);
  }
}

/** The best range of a queue that still has instances. */
export function firstOf(ranges: TinyQueue<ReadyRange>): ReadyRange | undefined {
  while (ranges.peek()?.count === 0) ranges.pop();
  return ranges.peek();
}

/** Negative if `a` goes first: by priority, then by arrival, then by map index. */
export function byRank(a: ReadyRange, b: ReadyRange): number {
  const order = b.priority - a.priority || a.arrival - b.arrival;
  if (order !== 0) return order;
  for (let level = 0; level < a.mapIndex.length && level < b.mapIndex.length; level++) {
    if (a.mapIndex[level] !== b.mapIndex[level]) return a.mapIndex[level]! - b.mapIndex[level]!;
  }
  return a.task.index - b.task.index;
}
