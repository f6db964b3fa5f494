/** `taskflow tasks run`: one attempt of one task, in a worker process, with no scheduler and no record. */
import { once } from "node:events";
import { decode, encode } from "@taskflow/sdk/codec";
import { type ErrorInfo, TaskflowError } from "@taskflow/sdk/errors";
import { DEFAULT_QUEUE, type MapIndex } from "@taskflow/sdk/states";
import { systemTimers } from "../clock.js";
import { isHandle } from "../graph/inputs.js";
import type { InstanceId, StoredValue } from "../graph/types.js";
import { mayHaveTriggers } from "../graph/triggers.js";
import { newId } from "../ids.js";
import { findRunOf } from "../queries/runs.js";
import { toJson } from "../queries/values.js";
import type { Inspection } from "../runners/process/options.js";
import { createProcessRunner } from "../runners/process/runner.js";
import type { Job, Outcome, Placement, Runner, RunInfo } from "../runners/types.js";
import { ParamsParser } from "../shell/params.js";
import type { Store } from "../store.js";
import type { RunRow } from "../store/rows.js";
import { readLatestRun } from "../store/run-reads.js";
import { ticksOf } from "../timetable/ticks.js";
import { trialInputs } from "./inputs.js";
import { passingLogs, scratchBlobs, scratchHost } from "./scratch.js";

export interface TrialRequest extends InstanceId {
  build: string;
  dagId: string;
  /** The run that gives the inputs, the params and the dates. Default: the one with the latest logical date, if any. */
  runId?: string | undefined;
  /** These replace the run's params of the same names. */
  params?: Record<string, unknown> | undefined;
  inspection?: Inspection | undefined;
  /** Cancels the attempt. */
  signal: AbortSignal;
  /** Hears which run was taken, before the task starts. */
  onStart(runId: string | undefined): void;
  /** Hears what the task writes, with secrets masked. */
  onOutput(bytes: Uint8Array): void;
}

export interface Trial {
  runId: string | null;
  taskId: string;
  mapIndex: MapIndex;
  state: "success" | "failed" | "skipped" | "not_yet" | "cancelled";
  /** As JSON, with secrets masked. */
  result: unknown;
  error: ErrorInfo | null;
}

export async function runTrial(store: Store, request: TrialRequest): Promise<Trial> {
  const { build, dagId, taskId, mapIndex, inspection, signal } = request;
  const plan = await store.builds.plan(build, dagId);
  const task = plan.task(taskId);
  if (!("code" in task.manifest))
    throw new TaskflowError(
      "invalid",
      `"${taskId}" is a node of kind ${task.manifest.kind}, which has no code to run.`,
    );
  const stored = await chooseRun(store, request);

  const ownerId = newId();
  const [host, blobs, logs] = [scratchHost(store, plan, request), scratchBlobs(store), passingLogs(request.onOutput)];
  const capacity = new EventTarget();
  const runner = createProcessRunner(
    { project: store.project, builds: store.builds, host, blobs, logs, inspection, isTrial: true },
    { ownerId, onCapacity: () => capacity.dispatchEvent(new Event("free")) },
  );
  try {
    const read = async (value: StoredValue): Promise<string> =>
      isHandle(value) ? runner.call(build, "readValue", { handle: value }) : value;
    const entered = { ...(decode(stored?.given_params ?? stored?.params ?? encode({})) as object), ...request.params };
    const parser = new ParamsParser(store, runner, systemTimers);
    const { params } = stored && !request.params ? stored : await parser.resolve({ build, dagId, params: entered });
    const inputs = await trialInputs(store.db, { plan, task, mapIndex, runId: stored?.run_id, params, read });
    const now = Date.now();
    const run: RunInfo = {
      runId: stored?.run_id ?? `trial-${ownerId}`,
      dagId,
      params,
      logicalDate: stored?.logical_date ?? now,
      intervalStart: stored?.interval_start ?? ticksOf(plan.dag)?.at(now).intervalStart ?? now,
      // A trial must not pass for the latest run where that run itself would not.
      isLatest: !stored || (stored.is_latest === 1 && stored.run_id === (await chooseRun(store, { dagId }))?.run_id),
      latestUntil: stored?.latest_until ?? undefined,
      hasTriggers: (stored && mayHaveTriggers(stored, plan.dag)) || undefined,
    };
    const attempt = { run: 0, taskId, mapIndex, attempt: 1, inputs, timeout: task.manifest.options.timeout };
    request.onStart(stored?.run_id);
    const outcome = await runJob(
      runner,
      capacity,
      { id: 1, build, runs: [run], attempts: [attempt], baseUrl: "" },
      signal,
    );
    const value = outcome.type === "success" && outcome.value ? decode(await read(outcome.value)) : null;
    const { type } = outcome;
    return {
      runId: stored?.run_id ?? null,
      taskId,
      mapIndex,
      state: type === "aborted" || type === "interrupted" || type === "unstarted" ? "cancelled" : type,
      result: toJson((await store.secrets.hider())(value, params)),
      error: type === "failed" ? outcome.error : null,
    };
  } finally {
    await runner.close();
    await runner.forget(ownerId);
  }
}

async function chooseRun(
  store: Store,
  { dagId, runId }: Pick<TrialRequest, "dagId" | "runId">,
): Promise<RunRow | undefined> {
  if (runId !== undefined) return findRunOf(store.db, dagId, runId);
  return readLatestRun(store.db, dagId);
}

/** Runs a job of one attempt. `capacity` has the event `free` when the runner may have a lane. */
async function runJob(runner: Runner, capacity: EventTarget, job: Job, signal: AbortSignal): Promise<Outcome> {
  const placement: Placement = { build: job.build, queue: DEFAULT_QUEUE, isolation: "process" };
  let found = runner.acquire(placement);
  for (; "type" in found; found = runner.acquire(placement)) await once(capacity, "free");
  const lane = found;
  if (signal.aborted) return { type: "aborted" };
  lane.prepare(job);
  signal.addEventListener("abort", () => lane.abort(0));
  return new Promise((resolve) => lane.run(job, { ended: (_index, { outcome }) => resolve(outcome), noted() {} }));
}
