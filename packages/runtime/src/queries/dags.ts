import { formatDuration } from "@taskflow/sdk/duration";
import type { DagManifest, ScheduleManifest } from "@taskflow/sdk/manifest";
import type { Store } from "../store.js";
import type { RunRow } from "../store/rows.js";
import { currentBuild } from "./current.js";
import { readSource } from "./graph.js";
import { type ScheduleStatus, scheduleStatuses } from "./schedules.js";
import type { Page } from "./shapes/common.js";
import type { Dag, DagDetail } from "./shapes/dags.js";
import { cursorKey, isoTime, onePast, type Paging, toPage } from "./sql.js";

const RECENT_RUNS = 14;

export interface DagFilter extends Paging {
  /** Part of an id, description, owner or tag, in any case. */
  search?: string | undefined;
  tag?: string | undefined;
  paused?: boolean | undefined;
}

const cronTexts = new WeakMap<ScheduleManifest, string>();

async function describeSchedule(schedule: ScheduleManifest): Promise<string> {
  if ("every" in schedule) return `Every ${formatDuration(schedule.every)}`;
  if ("assets" in schedule) return `On updates of ${schedule.assets.join(" and ")}`;
  if (!cronTexts.has(schedule)) cronTexts.set(schedule, await describeCron(schedule.cron));
  return cronTexts.get(schedule)!;
}

async function describeCron(cron: string): Promise<string> {
  const { default: cronstrue } = await import("cronstrue");
  try {
    return cronstrue.toString(cron, { use24HourTimeFormat: true });
  } catch {
    // It knows fewer forms than the scheduler does.
    return cron;
  }
}

async function toDag(store: Store, dag: DagManifest, { paused, nextTick, error }: ScheduleStatus): Promise<Dag> {
  const runs = await store.db.all<RunRow>(
    "SELECT run_id, state, logical_date, started_at, ended_at FROM runs WHERE dag_id = ? ORDER BY run_id DESC LIMIT ?",
    [dag.id, RECENT_RUNS],
  );
  return {
    dagId: dag.id,
    description: dag.description ?? null,
    tags: dag.tags ?? [],
    owner: dag.owner ?? null,
    schedule: dag.schedule ?? null,
    scheduleText: dag.schedule ? await describeSchedule(dag.schedule) : null,
    scheduleError: error ?? null,
    timezone: dag.timezone ?? "UTC",
    paused,
    nextRun: isoTime(nextTick),
    taskCount: dag.tasks.length,
    recentRuns: runs.map((run) => ({
      runId: run.run_id,
      state: run.state,
      logicalDate: isoTime(run.logical_date),
      startedAt: isoTime(run.started_at),
      endedAt: isoTime(run.ended_at),
    })),
  };
}

/** The DAGs of the current build, by id. */
export async function listDags(store: Store, filter: DagFilter = {}): Promise<Page<Dag>> {
  const [after] = cursorKey(filter, "string");
  const search = filter.search?.toLowerCase() ?? "";
  const build = await store.builds.current();
  const statusOf = await scheduleStatuses(store.db, Date.now(), build?.config);
  const dags = (build?.dags ?? [])
    .filter(({ id }) => after === undefined || id > after)
    .filter(({ tags }) => filter.tag === undefined || tags?.includes(filter.tag))
    .filter(({ id, description, owner, tags = [] }) =>
      [id, description, owner, ...tags].some((text) => text?.toLowerCase().includes(search)),
    )
    .filter((dag) => filter.paused === undefined || statusOf(dag).paused === filter.paused)
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const { items, next } = toPage(
    dags.slice(0, onePast(filter)),
    filter,
    ({ id }) => [id],
    (dag) => toDag(store, dag, statusOf(dag)),
  );
  return { items: await Promise.all(items), next };
}

/** The tags of the current build's DAGs, sorted. */
export async function listTags(store: Store): Promise<string[]> {
  const dags = (await store.builds.current())?.dags ?? [];
  return [...new Set(dags.flatMap(({ tags = [] }) => tags))].sort();
}

/** A DAG of the current build, with its options and source code. */
export async function getDag(store: Store, dagId: string): Promise<DagDetail> {
  const { hash, config } = await currentBuild(store);
  const { dag } = await store.builds.plan(hash, dagId);
  const { startDate, endDate, catchup, maxActiveRuns, maxActiveTasks, timeout, sla, callbacks } = dag;
  const options = { startDate, endDate, catchup, maxActiveRuns, maxActiveTasks, timeout, sla, callbacks };
  return {
    ...(await toDag(store, dag, (await scheduleStatuses(store.db, Date.now(), config))(dag))),
    build: hash,
    params: dag.params ?? null,
    options: Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)),
    policy: dag.policy ?? [],
    source: await readSource(store, hash, dag.source),
  };
}
