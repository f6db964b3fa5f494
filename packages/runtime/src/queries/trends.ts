import { idsOf } from "../graph/renames.js";
import type { Store } from "../store.js";
import { LATEST_FIRST, ofDag } from "../store/dag-history.js";
import type { RunRow } from "../store/rows.js";
import { currentPlan } from "./current.js";
import { keptAtRest } from "./kept-at-rest.js";
import type { Trends } from "./shapes/dags.js";
import { isoTime } from "./sql.js";

const DEFAULT_RUNS = 50;
const MOST_KEPT_RUNS = 200;

interface Figures {
  task_id: string;
  duration: number | null;
  wait: number | null;
  retries: number;
}

const figuresOf = keptAtRest(MOST_KEPT_RUNS, async ({ db }, run): Promise<Map<string, Figures>> => {
  // A marked instance ends at its mark, which may come days after its attempt.
  const succeeded = `state = 'success' AND coalesce(reason, '') NOT LIKE '{"type":"marked"%'`;
  const rows = await db.all<Figures>(
    `SELECT task_id, avg(CASE WHEN ${succeeded} THEN ended_at - started_at END) AS duration,
       avg(started_at - queued_at) AS wait, CAST(sum(attempt - 1) AS INTEGER) AS retries
     FROM instances WHERE run_id = ? AND attempt > 0 GROUP BY task_id`,
    [run.run_id],
  );
  return new Map(rows.map((row) => [row.task_id, row]));
});

/** The durations, waits and retries of a DAG's present tasks, in its last `limit` runs that have ended. */
export async function getTrends(store: Store, dagId: string, limit = DEFAULT_RUNS): Promise<Trends> {
  const plan = await currentPlan(store, dagId);
  const [dag, ...ids] = await ofDag(store.db, dagId);
  const sql = `SELECT * FROM runs WHERE ${dag} AND ended_at IS NOT NULL ORDER BY ${LATEST_FIRST} LIMIT ?`;
  const runs = (await store.db.all<RunRow>(sql, [...ids, limit])).reverse();
  const byRun: Map<string, Figures>[] = [];
  for (const run of runs) byRun.push(await figuresOf(store, run));
  const series = (taskId: string, figure: "duration" | "wait" | "retries"): (number | null)[] =>
    byRun.map((figures) => {
      const id = idsOf(plan, taskId).find((each) => figures.has(each)) ?? taskId;
      const value = figures.get(id)?.[figure] ?? null;
      return value === null ? null : Math.max(0, Math.round(value));
    });
  return {
    runs: runs.map((run) => ({ runId: run.run_id, state: run.state, logicalDate: isoTime(run.logical_date) })),
    tasks: plan.tasks.map(({ id }) => ({
      id,
      durations: series(id, "duration"),
      waits: series(id, "wait"),
      retries: series(id, "retries"),
    })),
  };
}
