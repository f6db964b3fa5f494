/** Which DAGs need a person, and why. */
import { type Attention, ATTENTIONS } from "@taskflow/sdk/dag-list";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { RunState } from "@taskflow/sdk/states";
import type { Store } from "../store.js";
import { LATEST_FIRST, readFormerDags } from "../store/dag-history.js";
import type { Queries } from "../store/database.js";
import { ticksOf } from "../timetable/ticks.js";
import { waitingApprovals } from "./activity.js";
import { UNFINISHED } from "./sql.js";
import { listWaits } from "./waits.js";

/** How a DAG's runs stand. */
export interface Standing {
  lastRun: { state: RunState; createdAt: number } | undefined;
  attention: Attention[];
}

interface LastRunRow {
  dag_id: string;
  state: RunState;
  created_at: number;
  logical_date: number;
  newest_outcome: RunState | null;
  latest_outcome: RunState | null;
}

const outcome = (order: string): string =>
  `(SELECT state FROM runs WHERE dag_id = dags.id AND state IN ('success', 'failed') ORDER BY ${order} LIMIT 1)`;

/** This query steps through an index from one DAG to the next, so its cost follows the number of DAGs and not of runs. */
const LAST_RUNS = `WITH RECURSIVE dags(id) AS (
    SELECT min(dag_id) FROM runs
    UNION ALL SELECT (SELECT min(dag_id) FROM runs WHERE dag_id > dags.id) FROM dags WHERE id IS NOT NULL)
  SELECT dag_id, state, created_at, logical_date,
    ${outcome("run_id DESC")} AS newest_outcome, ${outcome(LATEST_FIRST)} AS latest_outcome
  FROM dags JOIN runs ON run_id = (SELECT run_id FROM runs WHERE dag_id = dags.id ORDER BY ${LATEST_FIRST} LIMIT 1)`;

/** A DAG is late while a run that missed an SLA goes on, or a scheduled run is still queued at the following tick. */
async function readLateness(db: Queries, now: number): Promise<(dag: DagManifest) => boolean> {
  const misses = await db.all<{ dag_id: string }>(
    `SELECT DISTINCT dag_id FROM sla_misses WHERE run_id IN (${UNFINISHED})`,
  );
  const queues = await db.all<{ dag_id: string; tick: number }>(
    `SELECT dag_id, min(logical_date) AS tick FROM runs
     WHERE ended_at IS NULL AND state = 'queued' AND kind = 'scheduled' GROUP BY dag_id`,
  );
  const missed = new Set(misses.map((row) => row.dag_id));
  const oldest = new Map(queues.map((row) => [row.dag_id, row.tick]));
  return (dag) =>
    missed.has(dag.id) || (oldest.has(dag.id) && (ticksOf(dag)?.after(oldest.get(dag.id)!) ?? Infinity) <= now);
}

/** Reads the runs of all DAGs at once, and returns the standing of any DAG. */
export async function readStandings(store: Store): Promise<(dag: DagManifest) => Standing> {
  const { db } = store;
  const lastRuns = new Map((await db.all<LastRunRow>(LAST_RUNS)).map((row) => [row.dag_id, row]));
  for (const [formerId, dagId] of await readFormerDags(db)) {
    const [former, own] = [lastRuns.get(formerId), lastRuns.get(dagId)];
    if (former && former.logical_date > (own?.logical_date ?? -Infinity)) lastRuns.set(dagId, former);
  }
  const errors = await db.all<{ dag_id: string }>("SELECT dag_id FROM schedules WHERE error IS NOT NULL");
  const cannotStart = new Set(errors.map((row) => row.dag_id));
  const waits = await listWaits(db);
  const unserved = new Set(waits.flatMap(({ dagId, reason }) => (reason.type === "no_worker" ? dagId : [])));
  const isLate = await readLateness(db, Date.now());
  const asking = new Set<string>();
  for await (const { dagId } of waitingApprovals(store, 1)) asking.add(dagId);
  return (dag) => {
    const last = lastRuns.get(dag.id);
    const holds: Record<Attention, boolean> = {
      // Neither a run that is under way nor a backfill of earlier dates hides a failure.
      failing: last?.newest_outcome === "failed" || last?.latest_outcome === "failed" || cannotStart.has(dag.id),
      noWorker: unserved.has(dag.id),
      late: isLate(dag),
      approval: asking.has(dag.id),
    };
    return {
      lastRun: last && { state: last.state, createdAt: last.created_at },
      attention: ATTENTIONS.filter((each) => holds[each]),
    };
  };
}
