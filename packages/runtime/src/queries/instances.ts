import { setImmediate as nextTurn } from "node:timers/promises";
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal, type MapIndex, type TaskState } from "@taskflow/sdk/states";
import { instanceName, mapKey, parseMapKey } from "../graph/map-key.js";
import type { TaskPlan } from "../graph/plan.js";
import type { Notes } from "../runners/types.js";
import type { Store } from "../store.js";
import type { Queries } from "../store/database.js";
import { ATTEMPTS, type AttemptRow } from "../store/rows.js";
import { checkSources, reasonOf } from "./cache.js";
import { labelledRows } from "./labels.js";
import { countUpTo, instanceKeys, RunLayout } from "./layout.js";
import { poolsOfRow } from "./pools.js";
import { toReason } from "./reasons.js";
import { findRun, openRun } from "./runs.js";
import type { Page } from "./shapes/common.js";
import type { Attempt, Instance, InstanceDetail } from "./shapes/runs.js";
import { allOf, atOrBelow, COUNT, cursorKey, isoTime, onePast, type Paging, parsed, toPage } from "./sql.js";

export interface InstanceFilter extends Paging {
  state?: TaskState | undefined;
  /** Only the instances at or below this index. */
  mapIndex?: MapIndex | undefined;
  /** Part of the label, in any case. */
  label?: string | undefined;
  /** How many to skip. */
  offset?: number | undefined;
}

const SELECT = `SELECT ${ATTEMPTS.columns.join(", ")}, stale FROM instances`;
const KEYS_AT_ONCE = 2000;

function toInstance(layout: RunLayout, task: TaskPlan, key: string, row?: AttemptRow & { stale?: 1 | null }): Instance {
  const state = layout.state(task, row?.state);
  // What a cleared instance's row still holds belongs to its earlier attempt.
  const current = row?.state === "pending" ? undefined : row;
  const reason = layout.wait(task, row?.state) ?? reasonOf(current);
  return {
    id: task.id,
    mapIndex: parseMapKey(key),
    state,
    attempts: row?.attempt ?? 0,
    ...(row?.stale && { stale: true }),
    ...(reason?.type === "cached" && { cached: true }),
    queuedAt: isoTime(current?.queued_at),
    startedAt: isoTime(current?.started_at),
    endedAt: isoTime(current?.ended_at),
    label: parsed<Notes>(row?.notes)?.label ?? null,
    error: parsed(current?.error),
    reason: toReason(reason),
  };
}

/** Reads a run's instances one task at a time. */
export class InstanceReader {
  constructor(
    private readonly db: Queries,
    readonly layout: RunLayout,
  ) {}

  /** The instance at a map index, or the one that was decided for everything around it. */
  async get(task: TaskPlan, mapIndex: MapIndex): Promise<{ instance: Instance; row: AttemptRow | undefined }> {
    for (let levels = 0; ; levels++) {
      const scope = mapIndex.slice(0, levels);
      const key = mapKey(scope);
      const sql = `${SELECT} WHERE run_id = ? AND task_id = ? AND map_key = ?`;
      const row = await this.db.get<AttemptRow>(sql, [this.layout.runId, task.id, key]);
      const length = this.layout.length(task, scope);
      const index = mapIndex[levels];
      if (levels === task.depth && index !== undefined) {
        const levelsText = task.depth === 0 ? "is not mapped" : `has ${task.depth} level(s) of mapping`;
        throw noInstance(task, mapIndex, `The task ${levelsText}.`);
      }
      if (length === undefined || (row && isFinal(row.state))) {
        return { instance: toInstance(this.layout, task, key, row), row };
      }
      if (index !== undefined && index < length) continue;
      const range = `${instanceName(task.id, [...scope, 0])} to ${instanceName(task.id, [...scope, length - 1])}`;
      throw noInstance(task, mapIndex, length === 0 ? "Its list was empty." : `Pick one by its map index: ${range}.`);
    }
  }

  async list(task: TaskPlan, filter: InstanceFilter): Promise<Page<Instance>> {
    const hasRow = filter.state !== undefined && filter.state !== "pending" && filter.state !== this.layout.state(task);
    const found = await (filter.label
      ? this.labelled(task, filter.label, filter)
      : hasRow
        ? this.fromRows(task, filter)
        : this.fromLayout(task, filter));
    return toPage(found, filter, [0], ([key, row]) => toInstance(this.layout, task, key, row));
  }

  private async fromRows(task: TaskPlan, filter: InstanceFilter): Promise<[string, AttemptRow?][]> {
    const where = allOf(
      ["run_id = ? AND task_id = ?", this.layout.runId, task.id],
      ["state = ?", filter.state],
      ["map_key > ?", cursorKey(filter, "string")[0]],
      atOrBelow(filter.mapIndex),
    );
    const sql = `${SELECT} WHERE ${where.sql} ORDER BY map_key LIMIT ? OFFSET ?`;
    const rows = await this.db.all<AttemptRow>(sql, [...where.params, onePast(filter), filter.offset ?? 0]);
    return rows.map((row) => [row.map_key, row]);
  }

  private async labelled(task: TaskPlan, label: string, filter: InstanceFilter): Promise<[string, AttemptRow?][]> {
    const { state, offset = 0, mapIndex = [] } = filter;
    const found: [string, AttemptRow?][] = [];
    const [after] = cursorKey(filter, "string");
    for await (const row of labelledRows(this.db, this.layout.runId, { taskId: task.id, mapIndex }, label, after)) {
      if (!state || this.layout.state(task, row.state) === state) found.push([row.map_key, row]);
      if (found.length >= offset + onePast(filter)) break;
    }
    return found.slice(offset);
  }

  private async fromLayout(task: TaskPlan, filter: InstanceFilter): Promise<[string, AttemptRow?][]> {
    const { state, offset = 0, mapIndex = [] } = filter;
    const [after] = cursorKey(filter, "string");
    const blocks = await this.layout.blocks(task);
    const scope = mapKey(mapIndex);
    const start = after === undefined ? Math.max(0, countUpTo(blocks, scope) - 1) : countUpTo(blocks, after);
    // Without a condition, the offset is a position.
    const direct = state === undefined && scope === "";
    const keys = instanceKeys(blocks, start + (direct ? offset : 0));
    const wanted = onePast(filter);
    const found: [string, AttemptRow?][] = [];
    for (let skip = direct ? 0 : offset; found.length < wanted;) {
      const batch = take(keys, state === undefined ? Math.min(wanted, KEYS_AT_ONCE) : KEYS_AT_ONCE);
      if (batch.length === 0 || batch[0]! > `${scope}~`) break;
      const range = "WHERE run_id = ? AND task_id = ? AND map_key BETWEEN ? AND ?";
      const params = [this.layout.runId, task.id, batch[0]!, batch.at(-1)!];
      if (state !== undefined) {
        await nextTurn();
        const sql = `SELECT ${COUNT} AS count FROM instances ${range} AND state <> 'pending' AND state <> 'queued'`;
        // Counting is far cheaper than reading, and most batches of a large map have long started.
        if ((await this.db.get<{ count: number }>(sql, params))!.count === batch.length) continue;
      }
      const rows = await this.db.all<AttemptRow>(`${SELECT} ${range}`, params);
      const byKey = new Map(rows.map((row) => [row.map_key, row]));
      for (const key of batch) {
        const row = byKey.get(key);
        const matches = key.startsWith(scope) && (!state || this.layout.state(task, row?.state) === state);
        if (matches && skip-- <= 0) found.push([key, row]);
      }
    }
    return found;
  }
}

function take<T>(items: Iterator<T>, count: number): T[] {
  const taken: T[] = [];
  for (let item; taken.length < count && !(item = items.next()).done;) taken.push(item.value);
  return taken;
}

function noInstance(task: TaskPlan, mapIndex: MapIndex, hint: string): TaskflowError {
  if (mapIndex.length === 0) return new TaskflowError("invalid", `Task "${task.id}" is mapped. ${hint}`);
  return new TaskflowError("not_found", `There is no instance ${instanceName(task.id, mapIndex)}. ${hint}`);
}

function toAttempt(row: AttemptRow): Attempt {
  const notes = parsed<Notes>(row.notes) ?? {};
  const pools = poolsOfRow(row);
  return {
    attempt: row.attempt,
    state: row.state,
    queuedAt: isoTime(row.queued_at),
    startedAt: isoTime(row.started_at),
    endedAt: isoTime(row.ended_at),
    pool: pools[0]?.[0] ?? null,
    slots: pools[0]?.[1] ?? null,
    ...(pools.length > 1 && { pools: Object.fromEntries(pools) }),
    build: row.build,
    queue: row.queue,
    worker: notes.worker ?? null,
    peakMemory: notes.usage?.peakMemory ?? null,
    cpuTime: notes.usage?.cpuTime ?? null,
    error: parsed(row.error),
    callbackError: notes.callbackError ?? null,
    reason: toReason(reasonOf(row)),
    links: notes.links ?? [],
    rendered: notes.rendered ?? [],
  };
}

async function openTask(store: Store, runId: string, taskId: string): Promise<[InstanceReader, TaskPlan]> {
  const task = (await openRun(store, runId)).plan.task(taskId);
  return [new InstanceReader(store.db, await RunLayout.of(store.db, runId)), task];
}

/** Makes reasons fit to show. An approval's prompt can be a task's result, so its secrets are masked like those of any value. */
export async function finishReasons(store: Store, runId: string, instances: Pick<Instance, "reason">[]): Promise<void> {
  await checkSources(store.db, instances);
  const asking = instances.filter(({ reason }) => reason?.type === "approval");
  if (asking.length === 0) return;
  const [hide, { params }] = await Promise.all([store.secrets.hider(), findRun(store.db, runId)]);
  for (const instance of asking) {
    const { prompt } = instance.reason as unknown as { prompt: string };
    instance.reason = toReason({ type: "approval", prompt: hide(prompt, params) as string });
  }
}

/** A task's instances, by map index. */
export async function listInstances(
  store: Store,
  runId: string,
  taskId: string,
  filter: InstanceFilter = {},
): Promise<Page<Instance>> {
  const [reader, task] = await openTask(store, runId, taskId);
  const page = await reader.list(task, filter);
  await finishReasons(store, runId, page.items);
  return page;
}

/** An instance with all its attempts. */
export async function getInstance(
  store: Store,
  runId: string,
  taskId: string,
  mapIndex: MapIndex = [],
): Promise<InstanceDetail> {
  const [reader, task] = await openTask(store, runId, taskId);
  const { instance, row } = await reader.get(task, mapIndex);
  const sql = "SELECT * FROM attempts WHERE run_id = ? AND task_id = ? AND map_key = ? ORDER BY attempt";
  const history = await store.db.all<AttemptRow>(sql, [runId, taskId, mapKey(instance.mapIndex)]);
  if (row && row.attempt > (history.at(-1)?.attempt ?? 0)) history.push(row);
  const detail = { ...instance, history: history.map(toAttempt) };
  await finishReasons(store, runId, [detail, ...detail.history]);
  return detail;
}
