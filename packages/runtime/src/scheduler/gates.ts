/** What a ready entry passes before it gets in line: `dependsOnPast`, then the instance policy. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import { DEFAULT_POOL } from "@taskflow/sdk/states";
import type { TaskPlan } from "../graph/plan.js";
import type { Reason } from "../graph/types.js";
import type { InstanceSettings } from "../runners/types.js";
import type { RunRow } from "../store/rows.js";
import type { Engine } from "./engine.js";
import { endInstance } from "./instances.js";
import { advance, nextAttempt, takeFirst, type Entry } from "./live-run.js";
import { missingPool } from "./pools.js";
import { endedWell, storedTaskState } from "./stored-task.js";
import { errorInfo } from "./values.js";
import { beginWaiting } from "./waiters.js";

/** How many attempts one call of the policy judges. */
const POLICY_BATCH = 500;

type PreviousRun = Pick<RunRow, "run_id" | "dag_id" | "build" | "logical_date">;
const PREVIOUS_RUN = `SELECT run_id, dag_id, build, logical_date FROM runs WHERE dag_id = ? AND logical_date < ?
  ORDER BY logical_date DESC, run_id DESC LIMIT 1`;

export function passGates(engine: Engine, entry: Entry): void {
  if (entry.task.manifest.options.dependsOnPast) awaitPast(engine, entry);
  else pastPassed(engine, entry);
}

function pastPassed(engine: Engine, entry: Entry): void {
  if (!("code" in entry.task.manifest)) while (entry.count > 0) beginWaiting(engine, takeFirst(entry));
  else if (entry.run.config.instancePolicy) applyPolicy(engine, entry);
  else engine.dispatcher.push(entry);
}

function awaitPast(engine: Engine, entry: Entry): void {
  const { run, task } = entry;
  const { dag_id: dagId, logical_date: logicalDate } = run.row;
  const holder: { reason: Reason | undefined } = { reason: undefined };
  entry.holder = holder;
  let previous: PreviousRun | undefined;
  const blockingRun = async (): Promise<string | undefined> => {
    previous = await engine.store.db.get<PreviousRun>(PREVIOUS_RUN, [dagId, logicalDate]);
    // What a stopping run still offers are teardowns, which must not wait for a repair.
    return previous && run.row.stopping === null && (await holdsBack(engine, previous, task))
      ? previous.run_id
      : undefined;
  };
  const concerns = (date: number): boolean => date >= (previous?.logical_date ?? -Infinity) && date <= logicalDate;
  const stop = engine.watches.watch({ dagId, taskId: task.id, concerns }, blockingRun, (runId) => {
    if (runId !== undefined && entry.count > 0) return void (holder.reason = { type: "depends_on_past", runId });
    stop();
    if (entry.count > 0) pastPassed(engine, entry);
  });
}

/** Whether the previous run has the task, and it has not yet succeeded or been skipped there. */
async function holdsBack({ store: { db, builds } }: Engine, previous: PreviousRun, task: TaskPlan): Promise<boolean> {
  const then = (await builds.plan(previous.build, previous.dag_id)).find(task.id);
  return then !== undefined && !endedWell((await storedTaskState(db, previous.run_id, then)).state);
}

function applyPolicy(engine: Engine, entry: Entry): void {
  const { run, task, instance } = entry;
  const attempt = nextAttempt(instance);
  const attempts = Array.from({ length: Math.min(entry.count, POLICY_BATCH) }, (_, offset) => ({
    taskId: task.id,
    mapIndex: advance(entry.mapIndex, offset),
    attempt,
  }));
  const verdicts = engine.executor
    .call(run.row.build, "instancePolicy", { run: run.info, attempts })
    .catch((error: unknown) => attempts.map(() => ({ error: errorInfo(error) })));
  engine.later(verdicts, (each) => {
    for (const verdict of each) if (entry.count > 0) splitOff(engine, entry, verdict);
    if (entry.count > 0) applyPolicy(engine, entry);
  });
}

/** Puts the entry's first instance in line with the settings that the policy gave it. */
function splitOff(engine: Engine, entry: Entry, verdict: { settings: InstanceSettings } | { error: ErrorInfo }): void {
  const instance = takeFirst(entry);
  if ("error" in verdict) return endInstance(engine, instance, { state: "failed", error: verdict.error });
  const settings = { ...entry.settings, ...verdict.settings };
  const problem = missingPool(
    engine.limits.pools,
    instance.task.id,
    settings.pool ?? DEFAULT_POOL,
    settings.poolSlots ?? 1,
  );
  if (problem) return endInstance(engine, instance, { state: "failed", error: errorInfo(problem) });
  const single = {
    ...entry,
    mapIndex: instance.mapIndex,
    count: 1,
    instance,
    settings,
    priority: settings.priority ?? 0,
  };
  entry.run.entries.add(single);
  engine.dispatcher.push(single);
}
