/**
 * Inside a group with `retries`, a success may belong to a try that is thrown away. So its task's `outlets` are updated
 * only once its item has ended for good, and only if the instance is then a success. A run that is stopped keeps them for its resume.
 */
import type { MapIndex } from "@taskflow/sdk/states";
import { type LimitedGroup, limitedGroupsOf } from "../../graph/limited-groups.js";
import { instanceKey, parseMapKey } from "../../graph/map-key.js";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import type { HeldUpdateRow, InstanceRow, RunRow } from "../../store/rows.js";
import type { Output } from "../output.js";
import { ask, type Routine } from "../routines.js";
import { itemKey } from "./spent-retries.js";

/** How many instances' updates one commit releases. */
const AT_ONCE = 200;

interface HeldItem {
  /** Undefined if the run has moved to a build in which no group retries these instances. */
  group: LimitedGroup | undefined;
  item: MapIndex;
  /** By `keyOf`. */
  rows: Map<string, HeldUpdateRow>;
}

const keyOf = ({ task_id, map_key }: HeldUpdateRow): string => instanceKey(task_id, map_key);

/** The outermost group around the task that has `retries`. */
export function retriedGroupOf(plan: DagPlan, task: TaskPlan | undefined): LimitedGroup | undefined {
  const around = task && limitedGroupsOf(plan).around.get(task);
  return around?.find(({ retries }) => retries);
}

export class HeldUpdates {
  /** By `itemKey`. */
  readonly #items = new Map<string, HeldItem>();
  /** The items in which an instance has ended since `collect`. */
  readonly #changed = new Set<HeldItem>();
  /** The rows whose items have ended, by `keyOf`. */
  readonly #due = new Map<string, HeldUpdateRow>();

  constructor(
    private readonly run: { id: string; row: RunRow; plan: DagPlan; output: Output },
    rows: readonly HeldUpdateRow[] = [],
  ) {
    for (const row of rows) this.#add(row);
  }

  hold({ run_id, task_id, map_key }: InstanceRow): void {
    const row = { run_id, task_id, map_key };
    this.run.output.put("heldUpdates", row);
    this.#add(row);
  }

  /** Hears that an instance has ended, which may be the last of its item. */
  ended(row: InstanceRow): void {
    const held = this.#items.get(this.#itemOf(row).key);
    if (held) this.#changed.add(held);
  }

  /** Starts over for a new graph, since a command may have opened items again or moved the run to another build. */
  regroup(): void {
    const rows = [this.#due, ...[...this.#items.values()].map(({ rows }) => rows)].flatMap((each) => [
      ...each.values(),
    ]);
    for (const each of [this.#items, this.#changed, this.#due]) each.clear();
    for (const row of rows) this.#add(row);
  }

  /** Unless the run is stopping, makes due the updates of the items that are over: without `isOver`, all. Gives whether any is due. */
  collect(isOver?: (group: LimitedGroup, item: MapIndex) => boolean): boolean {
    if (this.run.row.stopping !== null) return this.#due.size > 0;
    for (const { group, item, rows } of isOver ? this.#changed : this.#items.values()) {
      if (group && isOver?.(group, item) === false) continue;
      this.#items.delete(itemKey(group?.id ?? "", item));
      for (const [key, row] of rows) this.#due.set(key, row);
    }
    this.#changed.clear();
    return this.#due.size > 0;
  }

  /** Gives `update` each due instance that is a success, in the commit that removes its `HeldUpdateRow`. */
  *release(update: (row: InstanceRow) => void): Routine {
    while (this.#due.size > 0) {
      const batch: HeldUpdateRow[] = [];
      for (const row of this.#due.values()) if (batch.push(row) === AT_ONCE) break;
      const spans = batch.map((row) => ({ taskId: row.task_id, mapIndex: parseMapKey(row.map_key), count: 1 }));
      for (const row of yield* ask("rows", this.run.id, spans))
        if (row.state === "success" && this.#due.has(keyOf(row))) update(row);
      for (const row of batch) if (this.#due.delete(keyOf(row))) this.run.output.remove("heldUpdates", row);
    }
  }

  #itemOf({ task_id, map_key }: HeldUpdateRow): Omit<HeldItem, "rows"> & { key: string } {
    const group = retriedGroupOf(this.run.plan, this.run.plan.find(task_id));
    const item = parseMapKey(map_key).slice(0, group?.depth ?? 0);
    return { group, item, key: itemKey(group?.id ?? "", item) };
  }

  #add(row: HeldUpdateRow): void {
    const { group, item, key } = this.#itemOf(row);
    const held = this.#items.get(key) ?? { group, item, rows: new Map() };
    held.rows.set(keyOf(row), row);
    this.#items.set(key, held);
    this.#changed.add(held);
  }
}
