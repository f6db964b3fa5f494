/** Builds a run's memory from its rows: when it starts, when it changes owner, and after a command rewrote them. */
import { isFinal } from "@taskflow/sdk/states";
import { createRunGraph } from "../core/graph.js";
import { parseMapKey } from "../core/map-key.js";
import type { Settled } from "../core/types.js";
import type { Queries } from "../store/database.js";
import type { InstanceRow } from "../store/rows.js";
import { armDeadlines } from "./deadlines.js";
import type { Engine } from "./engine.js";
import { emitRunEvent } from "./events.js";
import { recordEnding, settledOf, stopReason } from "./instances.js";
import { blankRow, Instance, instanceKey, type LiveRun } from "./live-run.js";
import { applyChanges, releaseIfDone, saveRun } from "./progress.js";
import { isUnwanted } from "./readiness.js";

const ROWS_PER_READ = 2000;

/** A run's instances by `instanceKey`. One whose row was deleted is included if it has attempts to go on counting from. */
export async function loadInstances(db: Queries, runId: string): Promise<Map<string, InstanceRow>> {
  const rows = new Map<string, InstanceRow>();
  const earlier = await db.all<Pick<InstanceRow, "task_id" | "map_key" | "attempt">>(
    "SELECT task_id, map_key, max(attempt) AS attempt FROM attempts WHERE run_id = ? GROUP BY task_id, map_key",
    [runId],
  );
  for (const { task_id, map_key, attempt } of earlier) {
    rows.set(instanceKey(task_id, map_key), { ...blankRow(runId, task_id, map_key), attempt });
  }
  const sql = `SELECT * FROM instances WHERE run_id = ? AND (task_id, map_key) > (?, ?)
    ORDER BY task_id, map_key LIMIT ${ROWS_PER_READ}`;
  for (let last = blankRow(runId, "", ""); ;) {
    const page = await db.all<InstanceRow>(sql, [runId, last.task_id, last.map_key]);
    for (const row of page) {
      // Each row comes with its own copy of every text, which is half of a large run's memory.
      row.run_id = runId;
      if (row.task_id === last.task_id) row.task_id = last.task_id;
      if (row.state === last.state) row.state = last.state;
      if (row.pool === last.pool) row.pool = last.pool;
      rows.set(instanceKey(row.task_id, row.map_key), (last = row));
    }
    if (page.length < ROWS_PER_READ) return rows;
  }
}

/** The live form of a row, unless the run's build has no such task. */
export function instanceOf(run: LiveRun, row: InstanceRow): Instance | undefined {
  const task = run.plan.find(row.task_id);
  return task && new Instance(run, task, parseMapKey(row.map_key), row);
}

/** Drops the graph and all that waits on it. Running attempts go on, and are carried into the next graph. */
export function freeze(run: LiveRun): void {
  run.graph = run.verdict = run.arrivals = undefined;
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

/** Gives a run a new graph. That of a queued run only draws conclusions; nothing starts until the run is admitted. */
export function restore(engine: Engine, run: LiveRun, rows: ReadonlyMap<string, InstanceRow>): void {
  if (isFinal(run.row.state)) return releaseIfDone(engine, run);
  const { writes } = engine.loop;
  freeze(run);
  run.waits = undefined;
  if (run.row.started_at !== null) {
    writes.run("DELETE FROM waits WHERE run_id = ?", [run.id]);
    writes.run("DELETE FROM expansions WHERE run_id = ?", [run.id]);
  }
  for (const [key, row] of rows) {
    const instance = isFinal(row.state) || run.carried.has(key) ? undefined : instanceOf(run, row);
    if (!instance) continue;
    if (isUnwanted(run, instance.task)) recordEnding(engine, instance, { state: "cancelled", reason: stopReason(run) });
    else run.carried.set(key, instance);
  }
  saveRun(engine, run);
  launch(engine, run, endedOf(run, rows));
  if (run.row.state === "queued" && run.graph && !run.verdict) engine.admission.request(run);
}

function* endedOf(run: LiveRun, rows: ReadonlyMap<string, InstanceRow>): Generator<Settled> {
  for (const row of rows.values()) if (isFinal(row.state) && run.plan.find(row.task_id)) yield settledOf(row);
}
