/** Follows, for one execution, the items of the groups that have `maxActive` or `retries`. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { type LimitedGroup, limitedGroupsOf } from "../../graph/limited-groups.js";
import type { RunGraph, Settled } from "../../graph/types.js";
import type { ReadyRange } from "../dispatch/range.js";
import { GroupPlaces, type PlacesHost } from "../limits/group-max-active.js";
import { type RoutineGroup, type Routine, Signal, sleepUntil } from "../routines.js";
import { instanceOf } from "./history.js";
import type { Instance } from "./instance.js";
import type { RunRecord } from "./record.js";
import { itemKey, itemKeysAround } from "./spent-retries.js";

/** An item that runs again once it has ended, and `wakeAt` has come. */
export interface FailedItem {
  group: LimitedGroup;
  item: MapIndex;
  wakeAt: number;
}

/** The execution. */
export interface ItemsHost extends Pick<PlacesHost, "record" | "pass"> {
  readonly graph: RunGraph;
  readonly routines: RoutineGroup;
  /** Whether the graph has drawn every conclusion that it can, and no attempt that it has ended is still running. */
  isAtRest(): boolean;
  /** Has the run drop this execution and retry these items. Returns false while the run serves a command. */
  retry(items: FailedItem[]): boolean;
}

/** How soon a retry that met a command is tried again, in milliseconds. */
const COMMAND_POLL = 10;

/** Makes the run's held updates that are due. */
export function releaseUpdates(record: RunRecord): Routine {
  return record.heldUpdates!.release((row) => instanceOf(record, row)?.updateOutlets(record.facts.now));
}

export class GroupItems implements PlacesHost {
  readonly record: RunRecord;
  readonly #places = new Map<LimitedGroup, GroupPlaces>();
  /** By `itemKey`. */
  readonly #failed = new Map<string, FailedItem>();
  /** The `itemKey`s of the failed items, and of those around them. */
  readonly #unfinished = new Set<string>();
  readonly #changed = new Signal();
  #isReleasing = false;

  constructor(
    private readonly host: ItemsHost,
    services: ConstructorParameters<typeof GroupPlaces>[2],
  ) {
    this.record = host.record;
    for (const group of limitedGroupsOf(host.record.plan).all) {
      if (!group.maxActive) continue;
      this.#places.set(group, new GroupPlaces(group, this, services));
      host.routines.start(this.#places.get(group)!.run());
    }
  }

  /** Whether the range has its places, which it takes from the outside in. Otherwise `pass` gets it later. */
  admits(range: ReadyRange): boolean {
    // A stopping run offers only teardowns, which must not wait for other runs.
    if (this.record.row.stopping !== null) return true;
    const around = limitedGroupsOf(this.record.plan).around.get(range.task) ?? [];
    return around.every((group) => this.#places.get(group)?.admits(range) ?? true);
  }

  pass(range: ReadyRange): void {
    this.host.pass(range);
  }

  isOver(group: LimitedGroup, item: MapIndex): boolean {
    return !this.#unfinished.has(itemKey(group.id, item)) && this.#hasEnded(group, item);
  }

  /** Hears that the graph has come to rest. */
  rested(): void {
    for (const places of this.#places.values()) places.changed.raise();
    this.#changed.raise();
    if (!this.host.isAtRest() || !this.record.heldUpdates?.collect((group, item) => this.isOver(group, item))) return;
    if (!this.#isReleasing) this.host.routines.start(this.#release());
    this.#isReleasing = true;
  }

  *#release(): Routine {
    yield* releaseUpdates(this.record);
    this.#isReleasing = false;
  }

  /** Whether an item is to run again, so that the run goes on although its graph has finished. */
  get awaitsRetry(): boolean {
    return this.#failed.size > 0;
  }

  /** For a run that is about to end, once its last aborted attempt has gone. */
  releasePlaces(): void {
    if (this.#places.size > 0) this.record.output.remove("groupPlacesOfRun", { run_id: this.record.id });
  }

  /** For an instance that waits for its group's retry: notes its item, and gives the end that the graph is to hear of. */
  failureOf({ task, mapIndex, row, progress }: Instance): Settled | undefined {
    const around = limitedGroupsOf(this.record.plan).around.get(task) ?? [];
    const group = around.find(({ id, retries }) => id === progress.group && retries);
    if (!group || row.state !== "up_for_retry") return undefined;
    if (this.#failed.size === 0) this.host.routines.start(this.#retryWhenDue());
    const item = mapIndex.slice(0, group.depth);
    const wakeAt = Math.max(progress.wakeAt!, this.#failed.get(itemKey(group.id, item))?.wakeAt ?? 0);
    this.#failed.set(itemKey(group.id, item), { group, item, wakeAt });
    for (const key of itemKeysAround(this.record.plan, group, item)) this.#unfinished.add(key);
    const failure = { taskId: task.id, mapIndex, state: "failed", error: JSON.parse(row.error!) as ErrorInfo } as const;
    this.host.graph.withhold(failure, group.id);
    return failure;
  }

  #hasEnded({ tasks }: LimitedGroup, item: MapIndex): boolean {
    if (!this.host.isAtRest()) return false;
    for (const { id } of tasks) if (!this.host.graph.hasEnded(id, item)) return false;
    return true;
  }

  *#retryWhenDue(): Routine {
    const { record, host } = this;
    for (let alarm; ; yield* this.#changed.wait()) {
      const { now } = record.facts;
      const due: FailedItem[] = [];
      let next = Infinity;
      for (const failed of this.#failed.values()) {
        const at = Math.max(failed.wakeAt, record.spentRetries.notBefore);
        if (at > now) next = Math.min(next, at);
        else if (this.#hasEnded(failed.group, failed.item)) due.push(failed);
      }
      if (due.length > 0 || record.row.stopping !== null) {
        if (host.retry(due)) return;
        next = now + COMMAND_POLL;
      }
      alarm?.stop();
      if (next < Infinity) alarm = host.routines.start(this.#raiseAt(next));
    }
  }

  *#raiseAt(time: number): Routine {
    yield* sleepUntil(time);
    this.#changed.raise();
  }
}
