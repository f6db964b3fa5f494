import { describeUpdates } from "@taskflow/sdk/assets";
import { ONCE } from "@taskflow/sdk/cron";
import { type Attention, ATTENTIONS, type DagSort } from "@taskflow/sdk/dag-list";
import { formatDuration } from "@taskflow/sdk/duration";
import type { DagManifest, ScheduleManifest } from "@taskflow/sdk/manifest";
import type { RunState } from "@taskflow/sdk/states";
import type { Store } from "../store.js";
import { IS_STALE, LATEST_FIRST, ofDag, readFormerDags, REPAIRED_BY } from "../store/dag-history.js";
import type { RunRow } from "../store/rows.js";
import { readStandings, type Standing } from "./attention.js";
import { currentBuild } from "./current.js";
import { readSource } from "./graph.js";
import { type ScheduleStatus, scheduleStatuses } from "./schedules.js";
import type { Scope } from "./scope.js";
import type { Page } from "./shapes/common.js";
import type { Dag, DagCounts, DagDetail } from "./shapes/dags.js";
import { cursorKey, isoTime, type Paging, toPage } from "./sql.js";

const RECENT_RUNS = 14;
const MOST_NAMED_DAYS = 3;
/** The rank of a DAG that has nothing to be sorted by. */
const LAST = Number.MAX_SAFE_INTEGER;

export interface DagFilter extends Paging, Scope {
  /** Part of an id, description, owner or tag, in any case. */
  search?: string | undefined;
  tag?: string | undefined;
  /** An id that the DAG had before a rename, or before the rollback of one. */
  formerly?: string | undefined;
  paused?: boolean | undefined;
  /** The state of the run with the latest logical date, or `none` for a DAG that has no run. */
  lastRun?: RunState | "none" | undefined;
  attention?: Attention | undefined;
  /** Default: `id`. */
  sort?: DagSort | undefined;
}

type DagSearch = Pick<DagFilter, "search" | "tag" | "dagIds">;

const cronTexts = new WeakMap<ScheduleManifest, string>();

async function describeSchedule(schedule: ScheduleManifest): Promise<string> {
  const ticks = await describeTicks(schedule);
  return "assets" in schedule ? `${ticks ? `${ticks}, and on` : "On"} ${describeUpdates(schedule)}` : ticks;
}

async function describeTicks(schedule: ScheduleManifest): Promise<string> {
  if ("every" in schedule) return `Every ${formatDuration(schedule.every)}${describeExcept(schedule.except)}`;
  if (!("cron" in schedule)) return "";
  if (!cronTexts.has(schedule)) {
    const texts = await Promise.all([schedule.cron].flat().map(describeCron));
    cronTexts.set(schedule, texts.join("; ") + describeExcept(schedule.except));
  }
  return cronTexts.get(schedule)!;
}

function describeExcept(days: readonly string[] = []): string {
  if (days.length === 0) return "";
  return `; except on ${days.length > MOST_NAMED_DAYS ? `${days.length} days` : days.join(", ")}`;
}

async function describeCron(cron: string): Promise<string> {
  if (cron === ONCE) return "Once";
  const { default: cronstrue } = await import("cronstrue");
  try {
    return cronstrue.toString(cron, { use24HourTimeFormat: true });
  } catch {
    // cronstrue knows fewer forms than the scheduler does.
    return cron;
  }
}

async function toDag(
  store: Store,
  dag: DagManifest,
  { paused, nextTick, error, missed }: ScheduleStatus,
  { attention }: Standing,
): Promise<Dag> {
  const [condition, ...ids] = await ofDag(store.db, dag.id);
  const runs = await store.db.all<RunRow & { repaired_by: string | null; stale: 1 | null }>(
    `SELECT run_id, state, logical_date, started_at, ended_at, ${REPAIRED_BY} AS repaired_by, ${IS_STALE} AS stale FROM runs
     WHERE ${condition} ORDER BY ${LATEST_FIRST} LIMIT ?`,
    [...ids, RECENT_RUNS],
  );
  return {
    dagId: dag.id,
    description: dag.description ?? null,
    tags: dag.tags ?? [],
    owner: dag.owner ?? null,
    schedule: dag.schedule ?? null,
    scheduleText: dag.schedule ? await describeSchedule(dag.schedule) : null,
    scheduleError: error ?? null,
    missedTicks: missed ? { count: missed.count, from: isoTime(missed.from)!, to: isoTime(missed.to)! } : null,
    timezone: dag.timezone ?? "UTC",
    paused,
    nextRun: isoTime(nextTick),
    attention,
    taskCount: dag.tasks.length,
    recentRuns: runs.map((run) => ({
      runId: run.run_id,
      state: run.state,
      logicalDate: isoTime(run.logical_date),
      startedAt: isoTime(run.started_at),
      endedAt: isoTime(run.ended_at),
      ...(run.repaired_by && { repairedBy: run.repaired_by }),
      ...(run.stale && { stale: true }),
    })),
  };
}

async function readStatuses(store: Store): Promise<(dag: DagManifest) => ScheduleStatus> {
  return scheduleStatuses(store.db, Date.now(), (await store.builds.current())?.config);
}

async function findDags(store: Store, { tag, search = "", dagIds }: DagSearch): Promise<DagManifest[]> {
  const wanted = search.toLowerCase();
  return ((await store.builds.current())?.dags ?? []).filter(
    ({ id, description, owner, tags = [] }) =>
      (dagIds?.has(id) ?? true) &&
      (tag === undefined || tags.includes(tag)) &&
      [id, description, owner, ...tags].some((text) => text?.toLowerCase().includes(wanted)),
  );
}

/** The DAGs of the current build. */
export async function listDags(store: Store, filter: DagFilter = {}): Promise<Page<Dag>> {
  const { formerly, paused, lastRun, attention, sort = "id" } = filter;
  const renamed = formerly === undefined ? undefined : (await readFormerDags(store.db)).get(formerly);
  const [afterRank, afterId] = cursorKey(filter, "number", "string");
  const [statusOf, standingOf] = [await readStatuses(store), await readStandings(store)];
  const ranks: Record<DagSort, (dag: DagManifest) => number> = {
    id: () => 0,
    attention(dag) {
      const [first] = standingOf(dag).attention;
      return first ? ATTENTIONS.indexOf(first) : LAST;
    },
    lastRun: (dag) => -(standingOf(dag).lastRun?.createdAt ?? 0),
    nextRun: (dag) => statusOf(dag).nextTick ?? LAST,
  };
  const ranked = (await findDags(store, filter))
    .filter((dag) => formerly === undefined || dag.id === renamed)
    .filter((dag) => paused === undefined || statusOf(dag).paused === paused)
    .filter((dag) => lastRun === undefined || (standingOf(dag).lastRun?.state ?? "none") === lastRun)
    .filter((dag) => attention === undefined || standingOf(dag).attention.includes(attention))
    .map((dag) => ({ dag, id: dag.id, rank: ranks[sort](dag) }))
    .filter(({ id, rank }) => afterRank === undefined || (rank === afterRank ? id > afterId! : rank > afterRank))
    .sort((a, b) => a.rank - b.rank || (a.id < b.id ? -1 : 1));
  return toPage(ranked, filter, ["rank", "id"], ({ dag }) => toDag(store, dag, statusOf(dag), standingOf(dag)));
}

/** How many DAGs each filter of `listDags` would leave. */
export async function countDags(store: Store, filter: DagSearch): Promise<DagCounts> {
  const dags = await findDags(store, filter);
  const [statusOf, standingOf] = [await readStatuses(store), await readStandings(store)];
  const counts: DagCounts = { total: dags.length, paused: 0, lastRun: {}, attention: {} };
  for (const dag of dags) {
    const { lastRun, attention } = standingOf(dag);
    const state = lastRun?.state ?? "none";
    counts.lastRun[state] = (counts.lastRun[state] ?? 0) + 1;
    for (const each of attention) counts.attention[each] = (counts.attention[each] ?? 0) + 1;
    if (statusOf(dag).paused) counts.paused++;
  }
  return counts;
}

/** The tags of the current build's DAGs, sorted. */
export async function listTags(store: Store, scope: Scope = {}): Promise<string[]> {
  const dags = await findDags(store, scope);
  return [...new Set(dags.flatMap(({ tags = [] }) => tags))].sort();
}

/** A DAG of the current build, with its options and source code. */
export async function getDag(store: Store, dagId: string): Promise<DagDetail> {
  const { hash } = await currentBuild(store);
  const { dag } = await store.builds.plan(hash, dagId);
  const { startDate, endDate, catchup, maxActiveRuns, maxActiveTasks, timeout, sla, callbacks } = dag;
  const options = { startDate, endDate, catchup, maxActiveRuns, maxActiveTasks, timeout, sla, callbacks };
  return {
    ...(await toDag(store, dag, (await readStatuses(store))(dag), (await readStandings(store))(dag))),
    doc: dag.doc ?? null,
    build: hash,
    params: dag.params ?? null,
    options: Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)),
    policy: dag.policy ?? [],
    source: await readSource(store, hash, dag.source),
  };
}
