/** How one logical date stands for a DAG with `perDate`. The timetable acts on it, and `asset-waits.ts` puts it in words. */
import { type AssetCondition, type AssetTerm, missingOf, urisOf } from "@taskflow/sdk/assets";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import type { Builds } from "../builds/builds.js";
import { findByAnyId, idsOf } from "../graph/renames.js";
import { type DatedEvent, type DateRow, latestEvents } from "../store/asset-dates.js";
import type { Database } from "../store/database.js";
import type { RunRow } from "../store/rows.js";
import { readRun, readRunOn } from "../store/run-reads.js";
import { taskState } from "./layout.js";

export interface DateStore {
  db: Database;
  builds: Pick<Builds, "plan">;
}

export interface DateStanding {
  /** The date's last event, of any of the assets. */
  lastId: number;
  /** The latest update of each asset that has the date. */
  events: DatedEvent[];
  /** The assets that a run which made one of the updates has yet to finish updating. */
  updating: Set<string>;
  /** The assets whose latest update is by a task that has not succeeded as a whole, or no longer has. */
  failed: string[];
  missing: AssetTerm | undefined;
  /** Whether the date has had no run, or an asset that its last run had has been updated since. */
  isNew: boolean;
  /** The earliest `latest_until` of the runs that made the updates. */
  latestUntil: number | null;
}

const RUNNING =
  "SELECT 1 FROM instances WHERE run_id = ? AND task_id = ? AND state = 'running' ORDER BY map_key DESC LIMIT 1";
const HELD = "SELECT 1 FROM held_updates WHERE run_id = ? AND task_id = ? LIMIT 1";

/** The state of a task in `newer`, a later run for the same date, if it has begun there and has not ended well. */
async function stateOfRepeat(
  { db, builds }: DateStore,
  newer: RunRow,
  taskIds: string[],
): Promise<TaskState | undefined> {
  const task = findByAnyId(await builds.plan(newer.build, newer.dag_id), taskIds);
  if (!task) return undefined;
  const { state, attempt } = await taskState(db, newer.run_id, task);
  return attempt > 0 && state !== "success" && state !== "skipped" ? state : undefined;
}

export async function readDate(
  { db, builds }: DateStore,
  assets: AssetCondition,
  row: Pick<DateRow, "logical_date" | "used_id" | "used_uris">,
): Promise<DateStanding> {
  const uris = urisOf(assets);
  const latest = await latestEvents(db, uris, row.logical_date);
  const updating = new Set<string>();
  const failed: string[] = [];
  let latestUntil = Infinity;
  for (const runId of new Set(latest.map((event) => event.run_id))) {
    // An update through the API has no run, and retention may have removed an old one.
    const run = await readRun(db, runId);
    if (!run) continue;
    latestUntil = Math.min(latestUntil, run.is_latest ? (run.latest_until ?? Infinity) : 0);
    const plan = await builds.plan(run.build, run.dag_id);
    const newest = await readRunOn(db, run.dag_id, row.logical_date);
    for (const task of plan.tasks) {
      const outlets = task.manifest.options.outlets?.filter((uri) => uris.includes(uri));
      if (!outlets?.length) continue;
      // A task that is under way has a running instance near its last, which spares counting them all at each update.
      const isRunning = run.ended_at === null && (await db.get(RUNNING, [runId, task.id]));
      let state = isRunning ? "running" : (await taskState(db, runId, task)).state;
      // A run that has ended holds updates only if it was stopped.
      if (state === "success" && (await db.get(HELD, [runId, task.id])))
        state = run.ended_at === null ? "running" : "cancelled";
      // A newer run, as from `backfill --rerun`, may have overwritten part of the data.
      if (state === "success" && newest && newest.run_id !== runId)
        state = (await stateOfRepeat({ db, builds }, newest, idsOf(plan, task.id))) ?? state;
      if (!isFinal(state)) for (const uri of outlets) updating.add(uri);
      else if (state !== "success")
        failed.push(
          ...latest.filter((each) => each.run_id === runId && each.task_id === task.id).map(({ uri }) => uri),
        );
    }
  }
  const events = latest.filter(({ uri }) => !failed.includes(uri));
  const used = JSON.parse(row.used_uris) as string[];
  return {
    lastId: Math.max(0, ...latest.map(({ id }) => id)),
    events,
    updating,
    failed,
    missing: missingOf(assets, new Set(events.map(({ uri }) => uri))),
    isNew: row.used_id === 0 || latest.some(({ id, uri }) => id > row.used_id && used.includes(uri)),
    latestUntil: latestUntil === Infinity ? null : latestUntil,
  };
}
