/** Stores why ready instances have not started. It runs on the slow tick, so a short wait costs no write. */
import { WAITS } from "../store/rows.js";
import type { Engine } from "./engine.js";
import { saveInstance } from "./instances.js";
import type { Entry, LiveRun } from "./live-run.js";

export function recordWaits(engine: Engine, run: LiveRun): void {
  if (run.entries.size === 0 && !run.waits) return;
  const { writes } = engine.loop;
  const reasons = new Map<string, string>();
  for (const entry of run.entries) {
    const reason = entry.holder?.reason;
    if (!reason) continue;
    if (!reasons.has(entry.task.id)) reasons.set(entry.task.id, JSON.stringify(reason));
    markQueued(engine, entry);
  }

  const stored = (run.waits ??= new Map());
  for (const [taskId, row] of stored) {
    if (reasons.has(taskId)) continue;
    stored.delete(taskId);
    writes.remove(WAITS, row);
  }
  for (const [taskId, reason] of reasons) {
    if (stored.get(taskId)?.reason === reason) continue;
    const row = { run_id: run.id, task_id: taskId, reason };
    stored.set(taskId, row);
    writes.put(WAITS, row);
    run.touched = true;
    if (run.plan.find(taskId)?.manifest.options.dependsOnPast) engine.admission.check();
  }
  if (stored.size === 0) run.waits = undefined;
}

/** Gives a `queued` row to an instance whose wait the row in `waits` does not imply. */
function markQueued(engine: Engine, entry: Entry): void {
  const { run, task } = entry;
  if (!entry.instance && !(task.inMappedGroup && entry.count === 1)) return;
  const instance = (entry.instance ??= run.instance(task, entry.mapIndex));
  if (instance.row.state === "queued") return;
  run.active.set(instance.key, instance);
  instance.row.state = "queued";
  instance.row.reason = null;
  saveInstance(engine, instance);
}
