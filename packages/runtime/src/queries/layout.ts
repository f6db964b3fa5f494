/**
 * Which instances a run has. Most have a row, but one that is not yet reserved has none, and a task that has not
 * expanded, or was decided before it could, has one instance whose map index is shorter than the task's depth.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { isFinal, type MapIndex, type TaskState } from "@taskflow/sdk/states";
import { instanceKey, mapKey, parseMapKey } from "../graph/map-key.js";
import { type DagPlan, sharedDepth, type TaskPlan } from "../graph/plan.js";
import type { Span } from "../graph/spans.js";
import type { Reason } from "../graph/types.js";
import type { Queries } from "../store/database.js";
import type { ExpansionRow, InstanceRow, WaitRow } from "../store/rows.js";
import { readSpans } from "../store/instance-pages.js";
import { listHits } from "./cache.js";
import type { RunTask } from "./shapes/runs.js";

/** The instances `key` + 0 to `length` - 1 or, without a length, the one at `key`. */
export interface Block {
  key: string;
  length?: number;
}

export class RunLayout {
  private constructor(
    private readonly db: Queries,
    readonly runId: string,
    private readonly lengths: ReadonlyMap<string, ReadonlyMap<string, number>>,
    private readonly waits: ReadonlyMap<string, Reason & { unplaced?: Reason; busyKeys?: string[] }>,
  ) {}

  static async of(db: Queries, runId: string): Promise<RunLayout> {
    const lengths = new Map<string, Map<string, number>>();
    const sql = "SELECT id, map_key, length FROM expansions WHERE run_id = ?";
    const [expansions, waits] = await Promise.all([
      db.all<ExpansionRow>(sql, [runId]),
      db.all<WaitRow>("SELECT task_id, reason FROM waits WHERE run_id = ?", [runId]),
    ]);
    for (const { id, map_key, length } of expansions) {
      lengths.set(id, (lengths.get(id) ?? new Map<string, number>()).set(map_key, length));
    }
    return new RunLayout(db, runId, lengths, new Map(waits.map((row) => [row.task_id, JSON.parse(row.reason)])));
  }

  /** How many items a task has at the level below `scope`, if that has expanded. */
  length(task: TaskPlan, scope: MapIndex): number | undefined {
    return this.lengths.get(task.levels[scope.length] ?? "")?.get(mapKey(scope));
  }

  /** Why an instance whose row has this state, or that has no row, has not started, if it may be ready. */
  wait(task: TaskPlan, stored: TaskState = "pending"): Reason | undefined {
    const wait = this.waits.get(task.id);
    if (!wait) return undefined;
    const { unplaced, busyKeys: _unmasked, ...reason } = wait;
    if (stored === "pending" && unplaced) return unplaced;
    return this.state(task, stored) === "queued" ? reason : undefined;
  }

  /** The first keys of `maxActiveBy` for which the task's instances wait. They may hold secrets. */
  busyKeys(taskId: string): string[] {
    return this.waits.get(taskId)?.busyKeys ?? [];
  }

  /** The state of an instance whose row has this state, or that has no row. */
  state(task: TaskPlan, stored: TaskState = "pending"): TaskState {
    const wait = stored === "pending" ? this.waits.get(task.id) : undefined;
    // A mapped group's first tasks are ready in all its items at once.
    const isFirst = wait?.unplaced && task.upstream.every((other) => sharedDepth(task, other) === 0);
    return wait && (!task.inMappedGroup || isFirst) ? "queued" : stored;
  }

  /** The task's instances, in the order of their keys. The cost follows its expansions, not their lengths. */
  async blocks(task: TaskPlan): Promise<Block[]> {
    const decided = await this.decidedEarly(task);
    const blocks: Block[] = [];
    const visit = (scope: MapIndex): void => {
      const key = mapKey(scope);
      const length = decided.has(key) ? undefined : this.length(task, scope);
      if (length === undefined) blocks.push({ key });
      else if (scope.length + 1 === task.depth) blocks.push({ key, length });
      else for (let index = 0; index < length; index++) visit([...scope, index]);
    };
    visit([]);
    return blocks;
  }

  /** The keys at which the task ended as a whole, although the level below has expanded. */
  private async decidedEarly(task: TaskPlan): Promise<Set<string>> {
    const keys = new Set<string>();
    for (const level of task.levels.filter((id) => this.lengths.has(id))) {
      const rows = await this.db.all<InstanceRow>(
        `SELECT map_key, state FROM instances WHERE run_id = ? AND task_id = ?
         AND map_key IN (SELECT map_key FROM expansions WHERE run_id = ? AND id = ?)`,
        [this.runId, task.id, this.runId, level],
      );
      for (const row of rows) if (isFinal(row.state)) keys.add(row.map_key);
    }
    return keys;
  }
}

/** How many instances the blocks hold. */
export function countInstances(blocks: readonly Block[]): number {
  return blocks.reduce((total, { length = 1 }) => total + length, 0);
}

/** The instances' keys, without the first `skip`. */
export function* instanceKeys(blocks: readonly Block[], skip = 0): Generator<string> {
  for (const { key, length } of blocks) {
    for (let index = skip; index < (length ?? 1); index++) yield length === undefined ? key : key + mapKey([index]);
    skip = Math.max(0, skip - (length ?? 1));
  }
}

/** How many instances have a key up to `last`. */
export function countUpTo(blocks: readonly Block[], last: string): number {
  let count = 0;
  for (const { key, length } of blocks) {
    if (key > last) break;
    if (length === undefined || !last.startsWith(key)) count += length ?? 1;
    else count += Math.min(length, (parseMapKey(last.slice(key.length))[0] ?? -1) + 1);
  }
  return count;
}

/** Every instance of a run, in the order of the tasks and then of their map indexes. */
export async function listRunInstances(db: Queries, plan: DagPlan, runId: string): Promise<RunTask[]> {
  const layout = await RunLayout.of(db, runId);
  const stored = await readSpans(db, runId, { size: 2000, pause: nextTurn });
  const sql = "SELECT task_id, map_key FROM instances WHERE run_id = ? AND stale = 1";
  const stale = new Set((await db.all<InstanceRow>(sql, [runId])).map((row) => instanceKey(row.task_id, row.map_key)));
  const hits = await listHits(db, plan, runId);
  const instances: RunTask[] = [];
  for (const task of plan.tasks) {
    for (const key of instanceKeys(await layout.blocks(task))) {
      const mapIndex = parseMapKey(key);
      const { state, attempt = 0 } = stored.find(task.id, mapIndex) ?? {};
      instances.push({ id: task.id, mapIndex, state: layout.state(task, state), attempts: attempt });
      if (stale.size > 0 && stale.has(instanceKey(task.id, key))) instances.at(-1)!.stale = true;
      if (hits.size > 0 && hits.has(instanceKey(task.id, key))) instances.at(-1)!.cached = true;
    }
  }
  return instances;
}

/** A task's instances, with or without rows. */
export async function expandedSpans(db: Queries, runId: string, task: TaskPlan): Promise<Span[]> {
  const blocks = await (await RunLayout.of(db, runId)).blocks(task);
  return blocks
    .filter(({ length }) => length !== 0)
    .map(({ key, length }) => ({
      taskId: task.id,
      mapIndex: parseMapKey(length ? key + mapKey([0]) : key),
      count: length ?? 1,
    }));
}

/** The first of these that any instance has stands for the whole task. */
const PRECEDENCE = "running waiting up_for_retry queued pending failed upstream_failed cancelled success skipped".split(
  " ",
) as TaskState[];

/** The stored state of a task as a whole. It is final only when every instance has ended. */
export async function taskState(
  db: Queries,
  runId: string,
  task: TaskPlan,
): Promise<{ state: TaskState; attempt: number }> {
  const layout = await RunLayout.of(db, runId);
  const expected = countInstances(await layout.blocks(task));
  const rows = await db.all<{ state: TaskState; count: number; attempt: number }>(
    "SELECT state, count(*) AS count, max(attempt) AS attempt FROM instances WHERE run_id = ? AND task_id = ? GROUP BY state",
    [runId, task.id],
  );
  const states = new Set(rows.map((row) => layout.state(task, row.state)));
  // The rows of a run that a command is rewriting may be about to be reset.
  const isEdited = await db.get("SELECT 1 FROM edit_steps WHERE run_id = ?", [runId]);
  if (isEdited || rows.reduce((sum, row) => sum + row.count, 0) < expected) states.add(layout.state(task));
  const state = PRECEDENCE.find((candidate) => states.has(candidate)) ?? "success";
  return { state, attempt: Math.max(0, ...rows.map((row) => row.attempt)) };
}
