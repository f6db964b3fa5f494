/**
 * A group's `maxActive`, across all runs. An item takes a place before any of its tasks gets in line, and keeps it until
 * its last has ended. The store grants the places, to the oldest run first.
 */
import type { MapIndex } from "@taskflow/sdk/states";
import TinyQueue from "tinyqueue";
import { groupIdsFrom, type LimitedGroup, limitedGroupsOf } from "../../graph/limited-groups.js";
import { AWAITS_PLACE, mapKey, parseMapKey } from "../../graph/map-key.js";
import { dagIdsOf, findDag } from "../../graph/renames.js";
import { advance, compareIndexes, offsetFrom } from "../../graph/spans.js";
import type { GroupPlaceRow } from "../../store/rows.js";
import { firstOf, type ReadyRange } from "../dispatch/range.js";
import { operate, type Routine, Signal } from "../routines.js";
import type { RunRecord } from "../run/record.js";
import type { MachineOptions } from "../types.js";

/** The runs of one machine that wait for places. */
export class PlaceWaiters {
  readonly all = new Set<GroupPlaces>();

  /** After a place may have come free. Only the oldest run that waits for a group could take it. */
  wake(): void {
    if (this.all.size === 0) return;
    const oldest = new Map<string, GroupPlaces>();
    for (const each of this.all) {
      const other = oldest.get(each.name);
      if (!other || each.runId < other.runId) oldest.set(each.name, each);
    }
    for (const each of oldest.values()) each.changed.raise();
  }
}

/** The execution that some places belong to. */
export interface PlacesHost {
  readonly record: RunRecord;
  /** Whether nothing of the item is still to run. */
  isOver(group: LimitedGroup, item: MapIndex): boolean;
  /** Takes back a range whose item has its place. */
  pass(range: ReadyRange): void;
}

/** One execution's places in one group. */
export class GroupPlaces {
  readonly runId: string;
  /** The same for every run that competes, unless its DAG was renamed. */
  readonly name: string;
  /** Raised when an item may have ended, or a place may be had. */
  readonly changed = new Signal();
  /** The items that have places, by map key. */
  #held = new Map<string, MapIndex>();
  readonly #waiting = new TinyQueue<ReadyRange>([], (a, b) => compareIndexes(a.mapIndex, b.mapIndex));

  constructor(
    private readonly group: LimitedGroup,
    private readonly host: PlacesHost,
    private readonly services: { options: MachineOptions; placeWaiters: PlaceWaiters },
  ) {
    this.runId = host.record.id;
    this.name = `${host.record.row.dag_id} ${group.id}`;
  }

  /** A run of an older build obeys the current build's `maxActive` too, if that is lower. */
  get #limit(): number {
    const { facts, row } = this.host.record;
    const deployed = findDag(facts.current, row.dag_id)?.groups.find(({ id }) => id === this.group.id);
    return Math.min(this.group.maxActive!, deployed?.maxActive ?? Infinity);
  }

  /** Whether all of the range's items have places. If not, it keeps the range, and passes each part of it when it may. */
  admits(range: ReadyRange): boolean {
    if (this.#itemCount(range) === 1 && this.#held.has(mapKey(range.mapIndex.slice(0, this.group.depth)))) return true;
    const { mapIndex, count } = range;
    const offsets =
      this.#itemCount(range) === 1 ? [] : [...this.#held.values()].map((item) => offsetFrom(mapIndex, item) ?? -1);
    for (const offset of offsets.filter((each) => each >= 0 && each < count).sort((a, b) => a - b)) {
      const before = offset - (count - range.count);
      if (before > 0) this.#keep(range.splitOff(before));
      this.host.pass(range.count > 1 ? range.splitOff(1) : range);
      if (offset === count - 1) return false;
    }
    this.#keep(range);
    return false;
  }

  *run(): Routine {
    const { group, host, services } = this;
    const { record } = host;
    const { placeWaiters, options } = services;
    const innerIds = limitedGroupsOf(record.plan)
      .all.filter(({ maxActive, parent }) => maxActive && groupIdsFrom(record.plan, parent).includes(group.id))
      .map(({ id }) => id);
    const leaveQueue = (): void => {
      record.output.remove("groupPlaces", this.#rowOf(AWAITS_PLACE));
      if (placeWaiters.all.delete(this)) placeWaiters.wake();
    };
    try {
      // The first request also finds the places, and the place in the queue, that an earlier execution had.
      for (let isFirst = true; ; isFirst = false) {
        this.#release();
        const limit = this.#limit;
        const wanted = this.#firstItems(Math.min(limit - this.#held.size, options.slice));
        if (firstOf(this.#waiting) && !placeWaiters.all.has(this)) {
          placeWaiters.all.add(this);
          record.output.put("groupPlaces", this.#rowOf(AWAITS_PLACE));
        }
        if (isFirst || wanted.length > 0) {
          const dagIds = dagIdsOf(record.plan.dag, record.facts.current);
          const request = {
            runId: this.runId,
            dagIds,
            groupId: group.id,
            innerIds,
            limit,
            wanted,
            countsOrphans: options.adopts,
          };
          this.#hold(yield* operate("takePlaces", request));
        }
        if (!firstOf(this.#waiting) && (isFirst || placeWaiters.all.has(this))) leaveQueue();
        yield* this.changed.wait();
      }
    } finally {
      if (placeWaiters.all.has(this)) leaveQueue();
    }
  }

  #rowOf(key: string): GroupPlaceRow {
    return { run_id: this.runId, group_id: this.group.id, map_key: key };
  }

  /** A range is of consecutive items, or lies within one. */
  #itemCount({ task, count }: ReadyRange): number {
    return task.depth === this.group.depth ? count : 1;
  }

  #keep(range: ReadyRange): void {
    range.holder = { reason: { type: "group_max_active", group: this.group.id, limit: this.#limit } };
    this.#waiting.push(range);
    this.changed.raise();
  }

  #release(): void {
    const { size } = this.#held;
    for (const [key, item] of this.#held) {
      if (!this.host.isOver(this.group, item)) continue;
      this.#held.delete(key);
      this.host.record.output.remove("groupPlaces", this.#rowOf(key));
    }
    if (this.#held.size < size) this.services.placeWaiters.wake();
  }

  /** The map keys of the first items that wait. */
  #firstItems(most: number): string[] {
    const keys = new Set<string>();
    const seen: ReadyRange[] = [];
    for (let range; keys.size < most && (range = firstOf(this.#waiting)); seen.push(this.#waiting.pop()!)) {
      const item = range.mapIndex.slice(0, this.group.depth);
      for (let offset = 0; offset < this.#itemCount(range) && keys.size < most; offset++)
        keys.add(mapKey(advance(item, offset)));
    }
    for (const range of seen) this.#waiting.push(range);
    return [...keys];
  }

  /** Takes in what the store has granted, and passes the ranges that waited for it. */
  #hold(keys: readonly string[]): void {
    const last = keys
      .filter((key) => !this.#held.has(key))
      .sort()
      .at(-1);
    this.#held = new Map(keys.map((key) => [key, this.#held.get(key) ?? parseMapKey(key)]));
    if (last === undefined) return;
    this.changed.raise();
    const due: ReadyRange[] = [];
    for (let range; (range = firstOf(this.#waiting)) && mapKey(range.mapIndex.slice(0, this.group.depth)) <= last;)
      due.push(this.#waiting.pop()!);
    for (const range of due) this.host.pass(range);
  }
}
