/** Builds a run's memory from its rows: when it starts, when it changes owner, and after a command rewrote them. */
import { isFinal } from "@taskflow/sdk/states";
import { createRunGraph } from "../graph/graph.js";
import { parseMapKey } from "../graph/map-key.js";
import type { Settled } from "../graph/types.js";
import type { InstanceRow } from "../store/rows.js";
import { armDeadlines } from "./deadlines.js";
import type { Engine } from "./engine.js";
import { emitRunEvent } from "./events.js";
import { dropUnconfirmed } from "./expansions.js";
import { recordEnding, stopReason } from "./instances.js";
import { Instance, type LiveRun } from "./live-run.js";
import { applyChanges, releaseIfDone, saveRun } from "./progress.js";
import { isUnwanted } from "./readiness.js";
import { inSlices } from "./slices.js";
import type { StoredInstances } from "./stored-instances.js";

/** The live form of a row, unless the run's build has no such task. */
export function instanceOf(run: LiveRun, row: InstanceRow): Instance | undefined {
  const task = run.plan.find(row.task_id);
  return task && new Instance(run, task, parseMapKey(row.map_key), row);
}

/** Drops the graph and all that waits on it. Running attempts go on, and are carried into the next graph. */
export function freeze(run: LiveRun): void {
  run.graph = run.verdict = run.arrivals = run.withheld = undefined;
  run.fetching = 0;
  for (const entry of run.entries) entry.count = 0;
  run.entries.clear();
  const running = run.running();
  for (const instance of run.active.values()) instance.release?.();
  run.active.clear();
  run.carried.clear();
  for (const instance of running) run.carried.set(instance.key, instance);
}

export function markRunning(engine: Engine, run: LiveRun): void {
  const { row, plan } = run;
  const now = engine.clock.now();
  row.state = "running";
  row.started_at ??= now;
  row.deadline = plan.dag.timeout === undefined ? null : now + plan.dag.timeout;
  saveRun(engine, run);
  emitRunEvent(engine, run);
}

/** Gives a run with no rows its graph. */
export function launch(engine: Engine, run: LiveRun, ended: Iterable<Settled> = []): void {
  armDeadlines(engine, run);
  run.graph = createRunGraph(run.plan, run.row.params);
  applyChanges(engine, run, run.graph.start(ended, run.row.stopping !== null));
}

/** Starts a queued run. Only one that has no rows is without a graph. */
export function admit(engine: Engine, run: LiveRun): void {
  const { withheld = [] } = run;
  markRunning(engine, run);
  if (!run.graph) return launch(engine, run);
  run.withheld = undefined;
  armDeadlines(engine, run);
  applyChanges(engine, run, withheld);
}

/** Gives a run a new graph. That of a queued run only draws conclusions; nothing starts until the run is admitted. */
export async function restore(engine: Engine, run: LiveRun, stored: StoredInstances): Promise<void> {
  if (isFinal(run.row.state)) return releaseIfDone(engine, run);
  freeze(run);
  run.waits = undefined;
  engine.loop.writes.run("DELETE FROM waits WHERE run_id = ?", [run.id]);
  run.unconfirmed = stored.expansions;
  await inSlices(stored.rows, ([key, row]) => {
    const instance = isFinal(row.state) || run.carried.has(key) ? undefined : instanceOf(run, row);
    if (!instance) return;
    if (isUnwanted(run, instance.task)) recordEnding(engine, instance, { state: "cancelled", reason: stopReason(run) });
    else run.carried.set(key, instance);
  });
  saveRun(engine, run);
  launch(engine, run, stored.ended());
  dropUnconfirmed(engine, run);
  if (run.row.state === "queued" && run.graph && !run.verdict) engine.admission.request(run);
}
