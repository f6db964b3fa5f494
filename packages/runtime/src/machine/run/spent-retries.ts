/** How many of their groups' `retries` a run's items have spent. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { type LimitedGroup, limitedGroupsOf } from "../../graph/limited-groups.js";
import { instanceKey, mapKey, parseMapKey } from "../../graph/map-key.js";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import { type StoredSpan, StoredSpans } from "../../graph/spans.js";
import type { GroupRetryRow } from "../../store/rows.js";
import type { Output } from "../output.js";
import { type Rest, spendRetry } from "./next-step.js";

export const itemKey = (groupId: string, item: MapIndex): string => instanceKey(groupId, mapKey(item));

/** The `itemKey` of an item, and those of the items of the limited groups around it. */
export function itemKeysAround(plan: DagPlan, group: LimitedGroup, item: MapIndex): string[] {
  const [task] = group.tasks;
  const around = limitedGroupsOf(plan).around.get(task!)!;
  return around.slice(0, around.indexOf(group) + 1).map(({ id, depth }) => itemKey(id, item.slice(0, depth)));
}

export class SpentRetries {
  /** No retry is prepared before this time. */
  notBefore = 0;
  /** By `itemKey`. */
  readonly #rows: Map<string, GroupRetryRow>;

  constructor(
    private readonly run: { id: string; plan: DagPlan; output: Output },
    rows: readonly GroupRetryRow[] = [],
  ) {
    this.#rows = new Map(rows.map((row) => [itemKey(row.group_id, parseMapKey(row.map_key)), row]));
  }

  /** What becomes of an instance that has failed, if a group around it has a retry left. The innermost is asked first. */
  restAfter(task: TaskPlan, mapIndex: MapIndex, error: ErrorInfo, now: number): Rest | undefined {
    const { options, kind } = task.manifest;
    if (options.allowFailure || kind === "approval") return undefined;
    for (const { id, depth, retries = 0 } of limitedGroupsOf(this.run.plan).around.get(task)?.toReversed() ?? []) {
      const spent = this.#rows.get(itemKey(id, mapIndex.slice(0, depth)))?.spent ?? 0;
      const step = spendRetry(error, { ...options, retries }, { retries: spent }, now);
      if (!("progress" in step)) continue;
      const at = step.progress.wakeAt!;
      return {
        ...step,
        progress: { wakeAt: at, group: id },
        reason: { type: "group_retry", group: id, at, retry: spent + 1, retries },
      };
    }
    return undefined;
  }

  /** Delays the next retry. Each builds the run's graph anew, which may take at most a quarter of a large run's time. */
  pause(began: number, ended: number): void {
    this.notBefore = ended + 3 * (ended - began);
  }

  spend(group: LimitedGroup, item: MapIndex): void {
    const spent = (this.#rows.get(itemKey(group.id, item))?.spent ?? 0) + 1;
    const row = { run_id: this.run.id, group_id: group.id, map_key: mapKey(item), spent };
    this.#rows.set(itemKey(group.id, item), row);
    this.run.output.put("groupRetries", row);
  }

  /** Gives their retries back to the items that have an instance among `reset`, unless `keeps` says otherwise. */
  forget(reset: readonly StoredSpan[], keeps?: (group: LimitedGroup, item: MapIndex) => boolean): void {
    if (this.#rows.size === 0) return;
    const byTask = new Map<string, StoredSpan[]>();
    for (const span of reset) if (!byTask.get(span.taskId)?.push(span)) byTask.set(span.taskId, [span]);
    const spans = new StoredSpans();
    for (const [taskId, each] of byTask) spans.set(taskId, each);
    const groups = new Map(limitedGroupsOf(this.run.plan).all.map((group) => [group.id, group]));
    for (const [key, row] of this.#rows) {
      const [group, mapIndex] = [groups.get(row.group_id), parseMapKey(row.map_key)];
      const isReset = ({ id }: TaskPlan): boolean => !spans.overlapping({ taskId: id, mapIndex, count: 1 }).next().done;
      if (group && (keeps?.(group, mapIndex) || ![...group.tasks].some(isReset))) continue;
      this.#rows.delete(key);
      this.run.output.remove("groupRetries", row);
    }
  }
}
