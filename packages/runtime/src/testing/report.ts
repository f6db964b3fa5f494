/** Reads a finished run out of the store, so that a test can look at it without `await`. */
import { type ErrorInfo, TaskflowError } from "@taskflow/sdk/errors";
import type { FinalState, MapIndex } from "@taskflow/sdk/states";
import { fromVariableText } from "@taskflow/sdk/variable";
import { instanceKey, mapKey } from "../graph/map-key.js";
import type { TaskPlan } from "../graph/plan.js";
import type { StoredValue } from "../graph/types.js";
import type { Notes } from "../runners/types.js";
import { reasonOf } from "../queries/cache.js";
import { describeReason } from "../queries/reasons.js";
import { parsed } from "../queries/sql.js";
import type { InstanceRow } from "../store/rows.js";
import { readRun, rowsOfRun } from "../store/run-reads.js";
import { openSealed } from "../worker/secret-params.js";
import { toTrigger } from "../worker/triggers.js";
import { loadValue } from "../worker/values.js";
import type { DagRun, TaskRun } from "./types.js";
import type { World } from "./world.js";

/** The state of a mapped task as a whole is the first of these that an item has. */
const WORST_FIRST: FinalState[] = ["failed", "upstream_failed", "cancelled", "skipped"];

export async function reportRun(world: World, runId: string): Promise<DagRun> {
  const { db } = world.store;
  const load = async (value: StoredValue | null | undefined): Promise<unknown> =>
    value ? loadValue(world, value) : undefined;

  const run = (await readRun(db, runId))!;
  const rows = new Map(
    (await rowsOfRun(db, "instances", runId)).map((row) => [instanceKey(row.task_id, row.map_key), row]),
  );
  const lengths = new Map(
    (await rowsOfRun(db, "expansions", runId)).map((row) => [instanceKey(row.id, row.map_key), row.length]),
  );
  const xcoms = new Map<string, [string, unknown][]>();
  for (const row of await rowsOfRun(db, "xcoms", runId)) {
    const key = instanceKey(row.task_id, row.map_key);
    xcoms.set(key, [...(xcoms.get(key) ?? []), [row.key, await load(row.value)]]);
  }

  async function report(task: TaskPlan, mapIndex: MapIndex, around?: InstanceRow): Promise<TaskRun> {
    const { id, levels } = task;
    const key = instanceKey(id, mapKey(mapIndex));
    const row = rows.get(key) ?? around;
    const level = levels[mapIndex.length];
    const length = level === undefined ? 0 : (lengths.get(instanceKey(level, mapKey(mapIndex))) ?? 0);
    const items: TaskRun[] = [];
    for (let index = 0; index < length; index++) items.push(await report(task, [...mapIndex, index], row));
    const states = new Set(length > 0 ? items.map(({ state }) => state) : [row?.state]);
    const state = WORST_FIRST.find((worst) => states.has(worst)) ?? "success";
    const reason = reasonOf(row);
    return {
      id,
      mapIndex,
      state,
      attempts: items.reduce((sum, item) => sum + item.attempts, rows.get(key)?.attempt ?? 0),
      result: level !== undefined && (length > 0 || !row) ? items.map(({ result }) => result) : await load(row?.value),
      error: parsed<ErrorInfo>(row?.error) ?? items.find((item) => item.error)?.error,
      cached: length > 0 ? items.every(({ cached }) => cached) : reason?.type === "cached",
      reason: reason ? describeReason(reason) : items.find((item) => item.state === state)?.reason,
      logs: world.logOf({ runId, taskId: id, mapIndex }) + items.map(({ logs }) => logs).join(""),
      xcoms: Object.fromEntries(xcoms.get(key) ?? []),
      label: parsed<Notes>(row?.notes)?.label,
      items,
    };
  }

  const tasks: TaskRun[] = [];
  for (const task of world.main.tasks) tasks.push(await report(task, []));
  const deliveries = (await rowsOfRun(db, "outbox", runId))
    .filter(({ error }) => error !== null)
    .sort((a, b) => a.seq - b.seq);
  return {
    runId,
    state: run.state as DagRun["state"],
    result: await openSealed(world, await load(run.result)),
    error: parsed<ErrorInfo>(run.error) ?? undefined,
    tasks,
    task: (id, mapIndex = []) => itemOf(tasks[world.main.task(id).index]!, [mapIndex].flat()),
    duration: run.ended_at! - run.created_at,
    variables: Object.fromEntries([...world.variables].map(([key, text]) => [key, fromVariableText(text)])),
    triggered: (await openSealed(world, world.triggered)) as DagRun["triggered"],
    updates: (await rowsOfRun(db, "asset_events", runId)).sort((a, b) => a.id - b.id).map(toTrigger),
    emails: world.emails,
    callbackErrors: [
      ...[...rows.values()].flatMap((row) => parsed<Notes>(row.notes)?.callbackError ?? []),
      ...deliveries.map(({ error }) => parsed<ErrorInfo>(error)!),
    ],
  };
}

function itemOf(task: TaskRun, mapIndex: MapIndex): TaskRun {
  return mapIndex.reduce(({ items }, index) => {
    const item = items[index];
    if (item) return item;
    throw new TaskflowError(
      "not_found",
      `Task "${task.id}" has no item [${mapIndex.join(", ")}]: there are ${items.length} at that level.`,
    );
  }, task);
}
