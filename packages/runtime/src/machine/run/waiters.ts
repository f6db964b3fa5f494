/** `triggerDag`, `waitFor` and `approval`: nodes that wait as a row, with no slot and no process. */
import { decode } from "@taskflow/sdk/codec";
import { exactDuration } from "@taskflow/sdk/duration";
import { errorInfo } from "@taskflow/sdk/errors";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import { sourcesOf } from "../../graph/reads.js";
import { findByAnyId } from "../../graph/renames.js";
import type { Inputs, InstanceId, Reason } from "../../graph/types.js";
import type { Outcome } from "../../runners/types.js";
import type { RunLinkRow, RunRow } from "../../store/rows.js";
import type { WaitingNode } from "../../timetable/awaited-date.js";
import { ask, type Routine, sleepUntil } from "../routines.js";
import type { Watches } from "../watches.js";
import type { Instance } from "./instance.js";
import type { RunRecord } from "./record.js";
import { computeValue, readEncoded, storeValue } from "./values.js";

type TaskOfKind<Kind> = Extract<TaskManifest, { kind: Kind }>;

/** How long a `waitFor` rests between two questions to another server, in milliseconds. It doubles from the first. */
const FIRST_REST = 500;
const LONGEST_REST = 10_000;

/** Whether a task that others wait for has ended without a failure. */
export function endedWell(state: TaskState): boolean {
  return state === "success" || state === "skipped";
}

/** Records the start of the node's attempt. */
export function beginWaiting(instance: Instance): void {
  const { now } = instance.record.facts;
  const { timeout } = instance.task.manifest.options;
  const { retries = 0 } = instance.progress;
  const repairs = instance.task.manifest.kind === "triggerDag" && instance.row.attempt > 0;
  instance.progress = { retries, ...(timeout !== undefined && { until: now + timeout }), ...(repairs && { repairs }) };
  instance.row.progress = JSON.stringify(instance.progress);
  instance.begin("waiting", now, null, null, null);
}

/** The ways in which a wait can end, of which the first counts. Each may be repeated after a restart. */
export function waysToEnd(instance: Instance, inputs: Inputs, watches: Watches): Routine<Outcome | undefined>[] {
  const { until } = instance.progress;
  return [wait(instance, inputs, watches), ...(until === undefined ? [] : [timeOut(instance, until)])];
}

function* timeOut({ task }: Instance, until: number): Routine<Outcome> {
  yield* sleepUntil(until);
  const message = `It was still waiting after its timeout of ${exactDuration(task.manifest.options.timeout!)}.`;
  return { type: "failed", error: { name: "WaitTimeout", message }, final: true };
}

/** Gives nothing for an approval, which a command ends. */
function* wait(instance: Instance, inputs: Inputs, watches: Watches): Routine<Outcome | undefined> {
  const { manifest } = instance.task;
  const { row } = instance.record;
  try {
    if (manifest.kind === "waitFor")
      return yield* manifest.connection
        ? waitForServer(instance, manifest, manifest.connection)
        : waitFor(instance, manifest, watches);
    const stored = manifest.args[0] && (yield* computeValue(row, manifest.args[0], inputs));
    const argument = stored && (yield* readEncoded(row.build, stored));
    if (manifest.kind === "triggerDag") return yield* triggerDag(instance, manifest, argument, watches);
    askApproval(instance, String(argument && decode(argument)));
    return undefined;
  } catch (error) {
    return { type: "failed", error: errorInfo(error) };
  }
}

/** An answer names an attempt, so one attempt never shows two prompts. Another build may have another. */
function askApproval(instance: Instance, prompt: string): void {
  const reason = { type: "approval", prompt } as const;
  if (instance.row.reason !== null && instance.row.reason !== JSON.stringify(reason)) instance.renumber();
  instance.show("waiting", reason);
}

function* triggerDag(
  instance: Instance,
  node: TaskOfKind<"triggerDag">,
  params: string | undefined,
  watches: Watches,
): Routine<Outcome> {
  const { record, row } = instance;
  const { dagId } = node;
  const isNew = row.attempt === 1 && row.reason === null;
  const runId = yield* ask(
    "triggerChild",
    record.row,
    { taskId: node.id, mapIndex: instance.mapIndex, dagId, isNew },
    params,
  );
  link(instance, runId);
  if (!node.wait) return yield* succeed(instance, runId);
  if (instance.progress.repairs) {
    yield* ask("repairChild", record.row, runId);
    delete instance.progress.repairs;
    row.progress = JSON.stringify(instance.progress);
    record.saveInstance(row);
  }
  // A child in place of the one that it waited for has the present params, so the node has read its inputs afresh.
  const before = row.reason === null ? undefined : (JSON.parse(row.reason) as Reason);
  if (before?.type === "triggered_run" && before.runId !== runId) row.stale = null;
  instance.show("waiting", { type: "triggered_run", dagId, runId });
  const child = yield* watches.until({ runId }, function* () {
    let found = yield* ask("run", runId);
    if (found?.state === "success") found = yield* take(instance, runId);
    if (found?.state !== "success") link(instance, runId);
    return found && !isFinal(found.state) ? undefined : (found ?? null);
  });
  if (child?.state === "success") {
    yield* inheritStale(instance, runId, undefined);
    return yield* succeed(instance, runId, child);
  }
  const message = `The run ${runId} of "${dagId}" ended as ${child?.state ?? "deleted"}. See \`taskflow why ${runId}\`.`;
  return { type: "failed", error: { name: "TriggeredRunFailed", message } };
}

/** Without `failWithIt`, as in Airflow, a failure of the other run does not end the wait: someone may still repair it. */
function* waitFor(instance: Instance, node: TaskOfKind<"waitFor">, watches: Watches): Routine<Outcome> {
  const { dagId, task } = node;
  const { logicalDate, noTick } = yield* ask("awaitedDate", instance.record.row.build, dagId, waiterOf(instance, node));
  return yield* watches.until({ dagId, logicalDate }, function* (): Routine<Outcome | undefined> {
    let other = yield* ask("runOn", dagId, logicalDate);
    if (!other && noTick) return noSuchTick(noTick);
    while (other) {
      let { state, sources } = yield* awaited(other, task, instance.record);
      if (state && endedWell(state)) {
        const taken: RunRow = other;
        // From now on, a repair or a newer run for the date either finds the link, or is seen in what is read next.
        link(instance, taken.run_id, { taken: sources?.[0]!.taskId ?? "" });
        other = (yield* ask("runOn", dagId, logicalDate)) ?? taken;
        if (other.run_id !== taken.run_id) {
          link(instance, taken.run_id);
          continue;
        }
        ({ state, sources } = yield* awaited(other, task, instance.record));
      }
      if (state && endedWell(state)) {
        yield* inheritStale(instance, other.run_id, sources);
        return yield* succeed(instance, other.run_id, task ? undefined : other);
      }
      link(instance, other.run_id);
      if (node.failWithIt && isFinal(state ?? other.state)) return failedWithIt(node, other.run_id, state);
      break;
    }
    const details = { ...(task && { task }), ...(other && { runId: other.run_id }) };
    instance.show("waiting", { type: "other_dag", dagId, logicalDate, ...details });
    return undefined;
  });
}

/** Keeps nothing but its reason between two questions, so any owner can take the wait up. */
function* waitForServer(instance: Instance, node: TaskOfKind<"waitFor">, connection: string): Routine<Outcome> {
  const { record } = instance;
  const target = { connection, dagId: node.dagId, task: node.task };
  let seen: Extract<Reason, { type: "other_server" }> = { type: "other_server", ...target };
  if (instance.row.reason === null) instance.show("waiting", seen);
  for (let rest = FIRST_REST; ; rest = Math.min(2 * rest, LONGEST_REST)) {
    const answer = yield* ask("askServer", record.row.build, { ...target, ...waiterOf(instance, node) });
    if ("problem" in answer) instance.show("waiting", { ...seen, problem: answer.problem });
    else {
      const { run, noTick } = answer;
      if (!run && noTick) return noSuchTick(noTick);
      if (run?.state && endedWell(run.state)) {
        if (run.isStale) instance.makeStale();
        return yield* succeed(instance, run.runId);
      }
      if (run && node.failWithIt && isFinal(run.state ?? run.runState)) return failedWithIt(node, run.runId, run.state);
      const found = run && { runId: run.runId, state: run.state ?? run.runState };
      seen = { type: "other_server", ...target, logicalDate: answer.logicalDate, ...found };
      instance.show("waiting", seen);
    }
    yield* sleepUntil(record.facts.now + rest);
  }
}

function waiterOf({ record: { row, plan } }: Instance, { offset, inDays }: TaskOfKind<"waitFor">): WaitingNode {
  return { logicalDate: row.logical_date, timezone: plan.dag.timezone, offset, inDays };
}

function noSuchTick(message: string): Outcome {
  return { type: "failed", error: { name: "NoSuchTick", message }, final: true };
}

function failedWithIt(
  { dagId, task, connection }: TaskOfKind<"waitFor">,
  runId: string,
  state: TaskState | null | undefined,
): Outcome {
  const what = `${task ? `The task "${task}" in the` : "The"} run ${runId} of "${dagId}"`;
  const where = connection ? ` on the server of connection "${connection}"` : "";
  const message = `${what} ${state ? `ended as ${state}` : "does not exist"}. See \`taskflow why ${runId}\`${where}.`;
  return { type: "failed", error: { name: "AwaitedRunFailed", message } };
}

/** The state of the run, or of its task if it has that. `sources` are that task and those whose results went into it. */
function* awaited(
  run: RunRow,
  taskId: string | undefined,
  waiter: RunRecord,
): Routine<{ state?: TaskState | undefined; sources?: InstanceId[] }> {
  if (taskId === undefined) return { state: run.state };
  const { plan } = yield* ask("builtDag", run.build, run.dag_id);
  const task = plan.find(taskId) ?? findByAnyId(plan, yield* ask("taskIds", waiter.row.build, run.dag_id, taskId));
  if (!task) return {};
  const whole = { taskId: task.id, mapIndex: [] };
  return { state: (yield* ask("taskState", run.run_id, task)).state, sources: [whole, ...sourcesOf(plan, whole)] };
}

/**
 * Stores that the instance takes all of the other run, and reads that run again. So a repair of it either
 * finds the link, or is seen in what is read from now on.
 */
function* take(instance: Instance, runId: string): Routine<RunRow | undefined> {
  link(instance, runId, { taken: "" });
  return yield* ask("run", runId);
}

/** Makes the instance stale if what it takes from another run is. */
function* inheritStale(instance: Instance, runId: string, among: InstanceId[] | undefined): Routine {
  if ((yield* ask("staleTask", runId, among)) === undefined) return;
  instance.makeStale();
  link(instance, runId, { outdated: "spread" });
}

function link({ record, row, task }: Instance, other_run_id: string, details?: Partial<RunLinkRow>): void {
  const { run_id, task_id, map_key } = row;
  const kind = task.manifest.kind === "waitFor" ? "awaited" : "triggered";
  record.output.put("runLinks", {
    run_id,
    task_id,
    map_key,
    other_run_id,
    kind,
    taken: null,
    outdated: null,
    ...details,
  });
}

/** A success with the other run's id and, if `other` is given, its result. */
function* succeed({ record }: Instance, runId: string, other?: RunRow): Routine<Outcome> {
  const result = other?.result ? decode(yield* readEncoded(other.build, other.result)) : undefined;
  return { type: "success", value: yield* storeValue(record.row, { runId, ...(other && { result }) }) };
}
