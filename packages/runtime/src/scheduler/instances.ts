/** How an instance ends, whoever decided it. */
import { parseMapKey } from "../graph/map-key.js";
import type { Reason, Settled } from "../graph/types.js";
import { ASSET_EVENTS, type InstanceRow } from "../store/rows.js";
import type { Engine } from "./engine.js";
import { emitAssetEvent, emitTaskEvent } from "./events.js";
import type { Instance, LiveRun, Progress } from "./live-run.js";
import type { Ending } from "./next-step.js";
import { applyChanges, finishWhenQuiet } from "./progress.js";

export function saveInstance({ loop }: Engine, { run, row }: Instance): void {
  loop.writes.instances.add(row);
  run.touched = true;
}

export function stopReason({ row, plan }: LiveRun): Reason {
  return row.stopping === "timeout" ? { type: "run_timeout", timeout: plan.dag.timeout ?? 0 } : { type: "cancelled" };
}

/** Writes the ending and its events, without telling the graph. */
export function recordEnding(
  engine: Engine,
  instance: Instance,
  ending: Ending,
  endedAt: number = engine.clock.now(),
): void {
  const { row, run, task } = instance;
  const { state, value, stops, reason, error } = ending;
  instance.release?.();
  row.state = state;
  row.ended_at = endedAt;
  row.value = value ?? null;
  row.progress = stops ? JSON.stringify({ stops } satisfies Progress) : null;
  row.reason = reason ? JSON.stringify(reason) : null;
  row.error = error ? JSON.stringify(error) : null;
  saveInstance(engine, instance);
  emitTaskEvent(engine, instance, error, reason);

  const { outlets } = task.manifest.options;
  if (state !== "success" || !outlets) return;
  for (const uri of outlets) {
    const { run_id, task_id, map_key } = row;
    engine.loop.writes.put(ASSET_EVENTS, {
      uri,
      dag_id: run.row.dag_id,
      run_id,
      task_id,
      map_key,
      created_at: endedAt,
    });
    emitAssetEvent(engine, instance, uri);
  }
}

/** Ends an instance and acts on what follows from that. A carried one is settled when the graph gets to it. */
export function endInstance(engine: Engine, instance: Instance, ending: Ending, endedAt?: number): void {
  const { run, task, mapIndex } = instance;
  recordEnding(engine, instance, ending, endedAt);
  if (run.active.delete(instance.key) && run.graph) {
    const { state, value, stops, error } = ending;
    applyChanges(engine, run, run.graph.settle({ taskId: task.id, mapIndex, state, value, stops, error }));
  } else finishWhenQuiet(engine, run);
}

/** Ends an instance as cancelled: at once or, if it is running, when its process has gone. */
export function cancelInstance(engine: Engine, instance: Instance): void {
  if (instance.abort) abandon(engine, instance);
  else endInstance(engine, instance, { state: "cancelled", reason: stopReason(instance.run) });
}

/** Aborts a running attempt, and discards what it does from here on. */
export function abandon(engine: Engine, instance: Instance): void {
  if (instance.abandonedAt !== undefined) return;
  instance.abandonedAt = engine.clock.now();
  instance.abort?.();
}

/** An ended row, as the graph takes it. */
export function settledOf(row: InstanceRow): Settled {
  return {
    taskId: row.task_id,
    mapIndex: parseMapKey(row.map_key),
    state: row.state as Settled["state"],
    value: row.value ?? undefined,
    stops: row.progress !== null && (JSON.parse(row.progress) as Progress).stops,
    error: row.error === null ? undefined : (JSON.parse(row.error) as Settled["error"]),
    reason: row.reason === null ? undefined : (JSON.parse(row.reason) as Reason),
  };
}
