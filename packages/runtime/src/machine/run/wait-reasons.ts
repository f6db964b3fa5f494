import type { Reason } from "../../graph/types.js";
import type { WaitRow } from "../../store/rows.js";
import type { ReadyRange } from "../dispatch/range.js";
import type { RunRecord } from "./record.js";

const MOST_BUSY_KEYS = 10;

/** Stores why a run's ready instances have not started. That is done on the slow tick, so a short wait costs no write. */
export class WaitReasons {
  /** By task. */
  readonly #stored = new Map<string, WaitRow>();

  constructor(private readonly record: RunRecord) {}

  /** Returns whether a task has a new reason. */
  update(ranges: Iterable<ReadyRange>): boolean {
    const { record } = this;
    const reasons = new Map<string, Reason>();
    const unplaced = new Map<string, Reason>();
    const busyKeys = new Map<string, Set<string>>();
    for (const range of ranges) {
      const reason = range.holder?.reason;
      if (!reason) continue;
      if (reason.type === "group_max_active" && !range.instance) {
        unplaced.set(range.task.id, reason);
        continue;
      }
      if (!reasons.has(range.task.id)) reasons.set(range.task.id, reason);
      if (reason.type === "max_active_by") {
        const [keys, name] = [busyKeys.get(range.task.id) ?? new Set<string>(), range.keys!.names.get(range.keyAt(0))];
        if (name !== undefined && keys.size < MOST_BUSY_KEYS) busyKeys.set(range.task.id, keys.add(name));
      }
      // The row in `waits` does not imply that an instance which has a row, or is inside a mapped group, is queued.
      if (range.instance || (range.task.inMappedGroup && range.count === 1))
        (range.instance ??= range.source.activate(range.task, range.mapIndex)).show("queued");
    }
    for (const [taskId, reason] of unplaced) if (!reasons.has(taskId)) reasons.set(taskId, reason);
    for (const [taskId, row] of this.#stored) {
      if (!reasons.has(taskId) && this.#stored.delete(taskId)) record.output.remove("waits", row);
    }
    let hasNews = false;
    for (const [taskId, first] of reasons) {
      const keys = busyKeys.get(taskId);
      const reason = JSON.stringify({ ...first, unplaced: unplaced.get(taskId), busyKeys: keys && [...keys] });
      if (this.#stored.get(taskId)?.reason === reason) continue;
      const row = { run_id: record.id, task_id: taskId, reason };
      this.#stored.set(taskId, row);
      record.output.put("waits", row);
      record.touched = hasNews = true;
    }
    return hasNews;
  }
}
