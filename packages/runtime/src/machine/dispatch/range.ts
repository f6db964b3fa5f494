import type { MapIndex } from "@taskflow/sdk/states";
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
  inputs(instance: Instance): Inputs;
}

/** Consecutive instances that may start and have not. They become `Instance`s only when they are taken. */
export class ReadyRange {
  readonly record: RunRecord;
  queuedAt: number;
  /** The task's options, or what a gate made of them. */
  settings: InstanceSettings;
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
    else [this.mapIndex, this.count] = [advance(this.mapIndex, 1), this.count - 1];
    return instance;
  }

  /** A range with the same place in line and the same settings, for an instance that was taken from this one. */
  forInstance(instance: Instance, source: RangeSource = this.source): ReadyRange {
    const single = new ReadyRange(source, instance.task, instance.mapIndex, 1, this.arrival, instance);
    single.queuedAt = this.queuedAt;
    single.settings = this.settings;
    return single;
  }

  drop(): void {
    this.count = 0;
    this.source.ranges.delete(this);
  }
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
