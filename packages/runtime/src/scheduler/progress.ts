/** Carries out what a run's graph decides, up to the run's end. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import { isFinal, type RunState } from "@taskflow/sdk/states";
import { mapKey } from "../graph/map-key.js";
import type { Change, Settled, StoredValue } from "../graph/types.js";
import { INSTANCES } from "../store/rows.js";
import type { Engine } from "./engine.js";
import { emitRunEvent } from "./events.js";
import { dropUnconfirmed, recordExpansion } from "./expansions.js";
import { abandon, cancelInstance, recordEnding, stopReason } from "./instances.js";
import { instanceKey, takeFirst, type LiveRun } from "./live-run.js";
import { becomeReady, isUnwanted } from "./readiness.js";
import { errorInfo, readEncoded, runResult } from "./values.js";
import { recordWaits } from "./waits.js";

/** Acting on a change may settle an instance and so bring more; those wait their turn, which keeps the stack flat. */
export function applyChanges(engine: Engine, run: LiveRun, changes: Change[]): void {
  if (changes.length === 0) return;
  if (run.backlog) return void run.backlog.push(changes);
  run.backlog = [changes];
  for (const batch of run.backlog) for (const change of batch) applyChange(engine, run, change);
  run.backlog = undefined;
}

function applyChange(engine: Engine, run: LiveRun, change: Change): void {
  switch (change.type) {
    case "ready":
      return becomeReady(engine, run, run.plan.task(change.taskId), change.mapIndex, change.count);
    case "settled":
      return recordDecision(engine, run, change);
    case "expanded":
      return recordExpansion(engine, run, change);
    case "need":
      return fetchValue(engine, run, change.handle);
    case "finished":
      run.verdict = change;
      return finishWhenQuiet(engine, run);
  }
}

function recordDecision(engine: Engine, run: LiveRun, decision: Settled): void {
  const key = instanceKey(decision.taskId, mapKey(decision.mapIndex));
  const carried = run.carried.get(key);
  const ending =
    decision.state === "cancelled" && run.row.stopping ? { ...decision, reason: stopReason(run) } : decision;
  if (carried?.abort) {
    carried.decided = ending;
    return abandon(engine, carried);
  }
  if (carried && isFinal(carried.row.state)) return;
  run.carried.delete(key);
  recordEnding(engine, carried ?? run.instance(run.plan.task(decision.taskId), decision.mapIndex), ending);
}

function fetchValue(engine: Engine, run: LiveRun, handle: StoredValue): void {
  const graph = run.graph!;
  run.fetching++;
  engine.later(readEncoded(engine, run.row.build, handle).catch(errorInfo), (encoded) => {
    if (run.graph !== graph) return;
    run.fetching--;
    applyChanges(engine, run, graph.provide(handle, encoded));
    dropUnconfirmed(engine, run);
  });
}

/** Ends the run if its graph has finished and none of its processes is left. */
export function finishWhenQuiet(engine: Engine, run: LiveRun): void {
  const { verdict, graph } = run;
  if (!verdict || !graph) return;
  const running = run.running();
  if (running.length > 0) return running.forEach((instance) => abandon(engine, instance));
  run.verdict = undefined;

  if (run.row.stopping === "timeout") {
    const message = `The run did not finish within its timeout of ${run.plan.dag.timeout} ms.`;
    return finish(engine, run, "failed", { error: { name: "RunTimeout", message } });
  }
  if (run.row.stopping === "cancelled") return finish(engine, run, "cancelled", {});
  if (verdict.state !== "success" || !run.plan.dag.result) return finish(engine, run, verdict.state, verdict);
  const stored = runResult(engine, run, graph.resultInputs());
  if (!(stored instanceof Promise)) return finish(engine, run, "success", { result: stored });
  const computed = stored.then(
    (result) => ({ result, error: undefined }),
    (error: unknown) => ({ error: errorInfo(error) }),
  );
  engine.later(computed, (end) => {
    if (run.graph === graph) finish(engine, run, end.error ? "failed" : "success", end);
  });
}

function finish(
  engine: Engine,
  run: LiveRun,
  state: RunState,
  end: { result?: StoredValue | undefined; error?: ErrorInfo | undefined },
): void {
  const { row, endedAs } = run;
  const unchanged = endedAs?.state === state;
  row.state = state;
  row.result = end.result ?? null;
  row.error = end.error ? JSON.stringify(end.error) : null;
  row.ended_at = unchanged ? endedAs.at : engine.clock.now();
  row.stopping = null;
  run.graph = undefined;
  run.disarm?.();
  // Rows that the graph never got to: items of a list that has since shrunk, or of a map that was decided as a whole.
  for (const { row: leftover } of run.carried.values()) {
    if (!isFinal(leftover.state)) engine.loop.writes.remove(INSTANCES, leftover);
  }
  run.carried.clear();
  recordWaits(engine, run);
  saveRun(engine, run);
  if (!unchanged) emitRunEvent(engine, run, end.error);
  releaseIfDone(engine, run);
}

export function saveRun({ loop }: Engine, run: LiveRun): void {
  run.row.changed_at = Date.now();
  run.touched = false;
  loop.writes.runs.add(run.row);
}

/** Lets go of a run that has ended and has nothing left to deliver. */
export function releaseIfDone(engine: Engine, run: LiveRun): void {
  if (!isFinal(run.row.state) || run.undelivered > 0) return;
  run.row.owner = null;
  saveRun(engine, run);
  engine.runs.delete(run.id);
}

/** Winds a run down: everything is cancelled, except the teardowns whose setups ran. */
export function stopRun(engine: Engine, run: LiveRun, why: "cancelled" | "timeout"): void {
  if (run.row.stopping !== null) return;
  run.row.stopping = why;
  saveRun(engine, run);
  if (!run.graph) return;
  applyChanges(engine, run, run.graph.cancel());
  for (const entry of run.entries) {
    if (isUnwanted(run, entry.task)) while (entry.count > 0) cancelInstance(engine, takeFirst(entry));
  }
  for (const instance of run.active.values()) if (isUnwanted(run, instance.task)) cancelInstance(engine, instance);
  engine.dispatcher.stale = true;
}
