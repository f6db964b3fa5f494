/** A run by task, with mapped instances counted in the database. */
import type { TaskManifest } from "@taskflow/sdk/manifest";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import type { DagPlan, TaskPlan } from "../graph/plan.js";
import { findDag } from "../graph/renames.js";
import type { Store } from "../store.js";
import type { Queries } from "../store/database.js";
import type { AttemptRow } from "../store/rows.js";
import { countHits } from "./cache.js";
import { keptAtRest } from "./kept-at-rest.js";
import { countInstances, RunLayout } from "./layout.js";
import { toReason } from "./reasons.js";
import { findRun, listRunRows, openRun, type RunFilter, toRun } from "./runs.js";
import type { Page, StateCounts } from "./shapes/common.js";
import type { GridRun, TaskSummary, Timeline } from "./shapes/runs.js";
import { estimateSharing } from "./sharing.js";
import { COUNT, isoTime, parsed } from "./sql.js";
import { readStretches } from "./stretches.js";

/** A mapped task shows the first of these that one of its instances is in. */
export const BY_ATTENTION: readonly TaskState[] = [
  "failed",
  "running",
  "up_for_retry",
  "waiting",
  "queued",
  "upstream_failed",
  "pending",
  "cancelled",
  "success",
  "skipped",
];
const GRID_RUNS = 25;
const MOST_KEPT_COLUMNS = 200;
const MOST_KEPT_SUMMARIES = 8;

type StateTally = Pick<AttemptRow, "task_id" | "state"> & { count: number; first_key: string };
type TimedTally = StateTally &
  Pick<AttemptRow, "attempt" | "pool" | "queued_at" | "started_at" | "ended_at"> & { last_started_at: number | null };

const TIMES = `, max(attempt) AS attempt, max(pool) AS pool, min(queued_at) AS queued_at,
  min(started_at) AS started_at, max(started_at) AS last_started_at, max(ended_at) AS ended_at`;

/** A run's rows by task and state. Successes, which are most, are counted in key order, without a sort. */
async function tally<Row extends StateTally>(db: Queries, runId: string, more = ""): Promise<Map<string, Row[]>> {
  const from = `${COUNT} AS count ${more} FROM instances WHERE run_id = ?`;
  const rows = await db.all<Row>(
    `SELECT task_id, 'success' AS state, '' AS first_key, ${from} AND state = 'success' GROUP BY task_id
     UNION ALL SELECT task_id, state, min(map_key), ${from} AND state <> 'success' GROUP BY task_id, state`,
    [runId, runId],
  );
  const byTask = new Map<string, Row[]>();
  for (const row of rows) byTask.set(row.task_id, [...(byTask.get(row.task_id) ?? []), row]);
  return byTask;
}

function countStates(
  layout: RunLayout,
  task: TaskPlan,
  total: number,
  tallies: readonly StateTally[] = [],
): { state: TaskState; counts: StateCounts } {
  const counts: StateCounts = {};
  let unreserved = total;
  for (const { state, count } of tallies) {
    if (state === "pending") continue;
    counts[state] = count;
    unreserved -= count;
  }
  if (unreserved > 0) counts[layout.state(task)] = (counts[layout.state(task)] ?? 0) + unreserved;
  // A task that was mapped over an empty list has nothing left to do.
  return { state: BY_ATTENTION.find((state) => counts[state]) ?? "success", counts };
}

function extreme(pick: (...values: number[]) => number, values: (number | null)[]): number | null {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? pick(...known) : null;
}

/** Every task of a run, in the plan's order. */
export async function summariseTasks(db: Queries, plan: DagPlan, runId: string): Promise<TaskSummary[]> {
  const layout = await RunLayout.of(db, runId);
  const byTask = await tally<TimedTally>(db, runId, TIMES);
  const staleSql = `SELECT task_id, ${COUNT} AS count FROM instances WHERE run_id = ? AND stale = 1 GROUP BY task_id`;
  const stale = new Map((await db.all<StateTally>(staleSql, [runId])).map((row) => [row.task_id, row.count]));
  const hits = await countHits(db, plan, runId);
  const summaries: TaskSummary[] = [];
  for (const task of plan.tasks) {
    const tallies = byTask.get(task.id) ?? [];
    const column = (name: "attempt" | `${"queued" | "started" | "last_started" | "ended"}_at`): (number | null)[] =>
      // The times in a cleared instance's row belong to its earlier attempt.
      tallies.map((row) => (row.state === "pending" && name !== "attempt" ? null : row[name]));
    const total = countInstances(await layout.blocks(task));
    const { state, counts } = countStates(layout, task, total, tallies);
    const ended = (Object.keys(counts) as TaskState[]).every(isFinal);
    const failedKey = tallies.find((row) => row.state === "failed")?.first_key;
    const sql = "SELECT error FROM instances WHERE run_id = ? AND task_id = ? AND map_key = ?";
    const failed = failedKey === undefined ? undefined : await db.get<AttemptRow>(sql, [runId, task.id, failedKey]);
    summaries.push({
      id: task.id,
      state,
      mapped: task.depth > 0,
      allowFailure: task.manifest.options.allowFailure ?? false,
      total,
      counts,
      ...(stale.has(task.id) && { stale: stale.get(task.id) }),
      ...(hits.has(task.id) && { cached: hits.get(task.id) }),
      attempts: extreme(Math.max, column("attempt")) ?? 0,
      pool:
        (task.manifest.options.pools && Object.keys(task.manifest.options.pools).join(", ")) ??
        tallies.find((row) => row.pool !== null)?.pool ??
        task.manifest.options.pool ??
        null,
      queuedAt: isoTime(extreme(Math.min, column("queued_at"))),
      startedAt: isoTime(extreme(Math.min, column("started_at"))),
      lastStartedAt: isoTime(extreme(Math.max, column("last_started_at"))),
      endedAt: ended ? isoTime(extreme(Math.max, column("ended_at"))) : null,
      error: parsed(failed?.error),
      wait: counts.queued ? toReason(layout.wait(task, "queued")) : null,
    });
  }
  return summaries;
}

const summariesOf = keptAtRest(MOST_KEPT_SUMMARIES, async (store, run) => {
  const plan = await store.builds.plan(run.build, run.dag_id);
  const tasks = await summariseTasks(store.db, plan, run.run_id);
  for (const task of tasks) {
    const stretches = await readStretches(store.db, run.run_id, task);
    if (stretches) task.stretches = stretches;
    const sharing = run.ended_at === null ? undefined : await estimateSharing(store, run, plan, task);
    if (sharing) task.sharing = sharing;
  }
  return tasks;
});

/** `summariseTasks`, by the run's id. */
export async function listRunTasks(store: Store, runId: string): Promise<TaskSummary[]> {
  return summariesOf(store, await findRun(store.db, runId));
}

/** When each task of a run waited and ran, and the chain of tasks that decided how long the run took. */
export async function getTimeline(store: Store, runId: string): Promise<Timeline> {
  const { run, plan } = await openRun(store, runId);
  const tasks = await summariesOf(store, run);
  const sql = "SELECT * FROM attempts WHERE run_id = ? AND map_key = '' ORDER BY task_id, attempt";
  const earlier = (await store.db.all<AttemptRow>(sql, [runId])).map((row) => ({
    id: row.task_id,
    attempt: row.attempt,
    state: row.state,
    queuedAt: isoTime(row.queued_at),
    startedAt: isoTime(row.started_at),
    endedAt: isoTime(row.ended_at),
  }));

  const now = new Date().toISOString();
  const endOf = ({ index }: TaskPlan): string => tasks[index]!.endedAt ?? (tasks[index]!.startedAt ? now : "");
  const lastOf = (among: readonly TaskPlan[]): TaskPlan | undefined =>
    among.reduce<TaskPlan | undefined>((last, task) => (!last || endOf(task) >= endOf(last) ? task : last), undefined);
  const criticalPath: string[] = [];
  const started = plan.tasks.filter(({ index }) => tasks[index]!.startedAt !== null);
  for (let task = lastOf(started); task; task = lastOf(task.upstream)) criticalPath.push(task.id);
  return { tasks, earlier, criticalPath: criticalPath.reverse() };
}

const gridColumn = keptAtRest(MOST_KEPT_COLUMNS, async (store, run): Promise<Column> => {
  const plan = await store.builds.plan(run.build, run.dag_id);
  const layout = await RunLayout.of(store.db, run.run_id);
  const byTask = await tally(store.db, run.run_id);
  const states: [string, TaskState][] = [];
  const counts: [string, StateCounts][] = [];
  for (const task of plan.tasks) {
    const total = task.depth === 0 ? 1 : countInstances(await layout.blocks(task));
    const cell = countStates(layout, task, total, byTask.get(task.id));
    states.push([task.id, cell.state]);
    if (task.depth > 0) counts.push([task.id, cell.counts]);
  }
  const sql = "SELECT DISTINCT task_id FROM instances WHERE run_id = ? AND stale = 1";
  const staleTasks = (await store.db.all<AttemptRow>(sql, [run.run_id])).map((row) => row.task_id);
  return {
    states: Object.fromEntries(states),
    counts: Object.fromEntries(counts),
    ...(staleTasks.length > 0 && { staleTasks }),
  };
});

type Column = Pick<GridRun, "states" | "counts" | "formerIds" | "staleTasks">;

/** A column with each task that has been renamed since under its present id. */
function underPresentIds(column: Column, tasks: readonly TaskManifest[]): Column {
  const renames = new Map<string, string>();
  const isGone = (formerId: string): boolean =>
    Object.hasOwn(column.states, formerId) && !tasks.some(({ id }) => id === formerId);
  for (const { id, options } of tasks) {
    const formerId = Object.hasOwn(column.states, id) ? undefined : options.formerly?.find(isGone);
    if (formerId !== undefined) renames.set(formerId, id);
  }
  if (renames.size === 0) return column;
  const renamed = <T>(cells: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(cells).map(([id, cell]) => [renames.get(id) ?? id, cell]));
  const formerIds = Object.fromEntries([...renames].map(([formerId, id]) => [id, formerId]));
  const staleTasks = column.staleTasks?.map((id) => renames.get(id) ?? id);
  return {
    states: renamed(column.states),
    counts: renamed(column.counts),
    formerIds,
    ...(staleTasks && { staleTasks }),
  };
}

/** A DAG's runs, latest logical date first, each with the state of every task. Default limit: 25. */
export async function getGrid(
  store: Store,
  { limit = GRID_RUNS, ...filter }: RunFilter & { dagId: string },
): Promise<Page<GridRun>> {
  const page = await listRunRows(store, { ...filter, limit, sort: "logicalDate" });
  const items: GridRun[] = [];
  const hide = await store.secrets.hider();
  const tasks = findDag(await store.builds.current(), filter.dagId)?.tasks ?? [];
  for (const run of page.items)
    items.push({ ...toRun(run, hide), ...underPresentIds(await gridColumn(store, run), tasks) });
  return { items, next: page.next };
}
