import { decode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { RunState } from "@taskflow/sdk/states";
import { distance } from "fastest-levenshtein";
import { isHandle } from "../blobs/handles.js";
import type { DagPlan } from "../graph/plan.js";
import type { Hide } from "../secrets/hide.js";
import type { Store } from "../store.js";
import { IS_STALE, LATEST_FIRST, newestRun, ofDag, REPAIRED_BY } from "../store/dag-history.js";
import type { Queries } from "../store/database.js";
import type { RunKind, RunRow } from "../store/rows.js";
import { currentPlan } from "./current.js";
import { listRunInstances } from "./layout.js";
import { inScope, ofChosenDag, type Scope } from "./scope.js";
import type { Page } from "./shapes/common.js";
import type { Run, RunWithTasks } from "./shapes/runs.js";
import { allOf, type Condition, cursorKey, isoTime, onePast, type Paging, parsed, toPage } from "./sql.js";
import { MOST_LISTED_REPEATS, type Showing, showValues, tryToJson } from "./values.js";

export interface RunFilter extends Paging, Scope {
  dagId?: string | undefined;
  state?: RunState | undefined;
  kind?: RunKind | undefined;
  backfillId?: string | undefined;
  /** The latest comes first. Default: `created`. */
  sort?: "created" | "logicalDate" | undefined;
  /** Logical dates, both included. One with no offset is in the DAG's zone, and `to` with no time means all of that day. */
  from?: string | undefined;
  to?: string | undefined;
}

export type NotedRow = RunRow & {
  note?: string | null;
  repaired_by?: string | null;
  current_build?: string | null;
  stale?: 1 | null;
  resumeFirst?: string[];
};

const SELECT = `SELECT *, (SELECT text FROM notes WHERE notes.run_id = runs.run_id AND task_id = '') AS note,
  ${REPAIRED_BY} AS repaired_by,
  (SELECT value FROM settings WHERE name = 'current_build') AS current_build,
  ${IS_STALE} AS stale FROM runs`;

/** The stale runs that a run's outdated nodes would take again: their children, and the newest runs of the awaited dates. */
const RESUME_FIRST = `SELECT run_id FROM runs WHERE ${IS_STALE} = 1 AND run_id IN (
    SELECT CASE WHEN link.kind = 'triggered' THEN other.run_id
      ELSE ${newestRun("dated.logical_date = other.logical_date", "other.dag_id")} END
    FROM run_links link JOIN runs other ON other.run_id = link.other_run_id WHERE link.run_id = ? AND link.outdated IS NOT NULL)
  ORDER BY run_id LIMIT 5`;

/** Rejects with `not_found`, naming the nearest id. */
export async function findRun(db: Queries, runId: string): Promise<NotedRow> {
  const row = await db.get<NotedRow>(`${SELECT} WHERE run_id = ?`, [runId]);
  if (row?.stale) row.resumeFirst = (await db.all<RunRow>(RESUME_FIRST, [runId])).map((other) => other.run_id);
  if (row) return row;
  throw new TaskflowError("not_found", `There is no run "${runId}". ${await hintFor(db, runId)}`);
}

/** `findRun`, for a run that must be one of this DAG's. */
export async function findRunOf(db: Queries, dagId: string, runId: string): Promise<RunRow> {
  const [run, [, ...dagIds]] = await Promise.all([findRun(db, runId), ofDag(db, dagId)]);
  if (dagIds.includes(run.dag_id)) return run;
  throw new TaskflowError("invalid", `The run ${runId} is one of DAG "${run.dag_id}", not of "${dagId}".`);
}

async function hintFor(db: Queries, runId: string): Promise<string> {
  const ids = async (condition: string, order: string): Promise<string[]> => {
    const rows = await db.all<RunRow>(`SELECT run_id FROM runs WHERE ${condition} ORDER BY ${order}`, [runId]);
    return rows.map((run) => run.run_id);
  };
  const [latest] = await ids("dag_id = ?", `${LATEST_FIRST} LIMIT 1`);
  if (latest) return `That is a DAG, whose latest run is "${latest}".`;
  const known = [...(await ids("run_id > ?", "run_id LIMIT 1")), ...(await ids("run_id < ?", "run_id DESC LIMIT 1"))];
  known.push(...(await ids("run_id <> ?", "run_id DESC LIMIT 100")));
  // Ids that were made close in time look alike, so only a prefix or two wrong characters count as a typo.
  const near = known.find((id) => (runId !== "" && id.startsWith(runId)) || distance(id, runId) <= 2);
  return near ? `Did you mean "${near}"?` : "Retention may have removed it. `taskflow runs list` shows the runs.";
}

/** A run, and its DAG as it is in the run's build. */
export async function openRun(store: Store, runId: string): Promise<{ run: NotedRow; plan: DagPlan }> {
  const run = await findRun(store.db, runId);
  return { run, plan: await store.builds.plan(run.build, run.dag_id) };
}

/** A run's row as JSON, without a result that is kept elsewhere or is too large as JSON. */
export function toRun(row: NotedRow, hide: Hide): Run {
  const json = (stored: string): unknown => tryToJson(hide(decode(stored), row.params), MOST_LISTED_REPEATS);
  const result = row.result && (isHandle(row.result) ? undefined : json(row.result));
  return {
    runId: row.run_id,
    dagId: row.dag_id,
    state: row.state,
    result: result ?? null,
    ...(result === undefined && { resultOmitted: true }),
    startedAt: isoTime(row.started_at),
    endedAt: isoTime(row.ended_at),
    createdAt: isoTime(row.created_at),
    kind: row.kind,
    logicalDate: isoTime(row.logical_date),
    dataInterval: { start: isoTime(row.interval_start), end: isoTime(row.logical_date) },
    params: json(row.params) ?? null,
    ...(row.given_params !== null && { givenParams: json(row.given_params) ?? null }),
    error: parsed(row.error),
    stopping: row.stopping,
    build: row.build,
    ...(row.current_build && row.current_build !== row.build && { currentBuild: row.current_build }),
    ...(row.stale && { stale: true }),
    ...(row.resumeFirst?.[0] && { resumeFirst: row.resumeFirst }),
    backfillId: row.backfill_id,
    ...(row.repaired_by && { repairedBy: row.repaired_by }),
    ...(row.note && { note: row.note }),
  };
}

async function boundOf(store: Store, filter: RunFilter, field: "from" | "to"): Promise<number | undefined> {
  const text = filter[field];
  if (text === undefined) return undefined;
  const zone = (await store.builds.current())?.dags.find(({ id }) => id === filter.dagId)?.timezone;
  return (await import("../timetable/period.js")).readBound(field, text, zone);
}

/** What a row of `runs` must meet to pass a filter. */
export async function runConditions(store: Store, filter: RunFilter): Promise<Condition[]> {
  return [
    await ofChosenDag(store.db, filter),
    inScope(filter),
    ["state = ?", filter.state],
    ["kind = ?", filter.kind],
    ["backfill_id = ?", filter.backfillId],
    ["logical_date >= ?", await boundOf(store, filter, "from")],
    ["logical_date <= ?", await boundOf(store, filter, "to")],
  ];
}

/** The rows of `listRuns`. */
export async function listRunRows(store: Store, filter: RunFilter): Promise<Page<RunRow>> {
  const byDate = filter.sort === "logicalDate";
  const order = byDate ? LATEST_FIRST : "run_id DESC";
  const [afterId, afterDate] = byDate ? cursorKey(filter, "string", "number") : cursorKey(filter, "string");
  const after: Condition = byDate ? ["(logical_date, run_id) < (?, ?)", afterDate, afterId] : ["run_id < ?", afterId];
  const where = allOf(...(await runConditions(store, filter)), after);
  const sql = `${SELECT} WHERE run_id IN (SELECT run_id FROM runs WHERE ${where.sql} ORDER BY ${order} LIMIT ?)
    ORDER BY ${order}`;
  const rows = await store.db.all<RunRow>(sql, [...where.params, onePast(filter)]);
  if (rows.length === 0 && filter.dagId !== undefined) await expectDag(store, filter.dagId);
  return toPage(rows, filter, ["run_id", "logical_date"], (row) => row);
}

/** Rejects with `not_found` unless the DAG has runs or is in the current build. */
export async function expectDag(store: Store, dagId: string): Promise<void> {
  if (!(await store.db.get("SELECT 1 FROM runs WHERE dag_id = ? LIMIT 1", [dagId]))) await currentPlan(store, dagId);
}

/** Runs, newest first. */
export async function listRuns(store: Store, filter: RunFilter = {}): Promise<Page<Run>> {
  const { items, next } = await listRunRows(store, filter);
  const hide = await store.secrets.hider();
  return { items: items.map((row) => toRun(row, hide)), next };
}

/** A run without its instances, and without a result that is kept elsewhere. */
export async function getRun(store: Store, runId: string): Promise<Run> {
  return toRun(await findRun(store.db, runId), await store.secrets.hider());
}

/** A run's result, decoded, wherever it is kept. */
export async function getResult(store: Store, run: RunRow, showing: Showing = {}): Promise<unknown> {
  return showValues(store, run, run.result, showing);
}

/** A run with its whole result and every instance. */
export async function getRunWithTasks(store: Store, runId: string): Promise<RunWithTasks> {
  return withTasks(store, await findRun(store.db, runId));
}

/** `getRunWithTasks`, for a row that has been read. */
export async function withTasks(store: Store, run: RunRow): Promise<RunWithTasks> {
  const plan = await store.builds.plan(run.build, run.dag_id);
  const { resultOmitted, ...shown } = toRun(run, await store.secrets.hider());
  const result = resultOmitted ? tryToJson(await getResult(store, run)) : shown.result;
  return {
    ...shown,
    ...(result === undefined ? { resultOmitted } : { result }),
    tasks: await listRunInstances(store.db, plan, run.run_id),
  };
}
