import { TaskflowError } from "@taskflow/sdk/errors";
import type { RunState } from "@taskflow/sdk/states";
import { IS_STALE, ofDag } from "../store/dag-history.js";
import type { Queries } from "../store/database.js";
import { readRerun, type RerunChoice, type RerunRow } from "../store/reruns.js";
import { readHeldBy } from "./held.js";
import { ofChosenDag } from "./scope.js";
import type { Page } from "./shapes/common.js";
import type { Rerun } from "./shapes/reruns.js";
import { allOf, COUNT, cursorKey, isoTime, onePast, type Paging, toPage } from "./sql.js";

const MOST_PROBLEMS = 20;
const STATE = `CASE stage WHEN 'waiting' THEN 'queued' WHEN 'refused' THEN 'failed' WHEN 'dropped' THEN 'cancelled' WHEN 'started' THEN state ELSE stage END`;
const CHOSEN =
  "FROM rerun_runs JOIN runs ON runs.run_id = rerun_runs.run_id WHERE rerun_id = ? AND stage <> 'unchanged'";
const RUNNING = `SELECT runs.run_id ${CHOSEN} AND ${STATE} = 'running'`;

/** A rerun with its progress. Rejects with `not_found` if there is none, or it is not one of `dagId`. */
export async function getRerun(db: Queries, id: string, dagId?: string): Promise<Rerun> {
  const row = await readRerun(db, id);
  const dagIds = dagId === undefined ? undefined : (await ofDag(db, dagId)).slice(1);
  if (!row || (dagIds && !dagIds.includes(row.dag_id)))
    throw new TaskflowError("not_found", `There is no rerun "${id}". \`taskflow reruns list DAG\` shows the ids.`);
  return withProgress(db, row);
}

/** Reruns with their progress, newest first. */
export async function listReruns(db: Queries, query: Paging & { dagId?: string | undefined }): Promise<Page<Rerun>> {
  const where = allOf(await ofChosenDag(db, query), ["id < ?", cursorKey(query, "string")[0]]);
  const sql = `SELECT * FROM reruns WHERE ${where.sql} ORDER BY id DESC LIMIT ?`;
  const rows = await db.all<RerunRow>(sql, [...where.params, onePast(query)]);
  return toPage(rows, query, ["id"], (row) => withProgress(db, row));
}

async function withProgress(db: Queries, row: RerunRow): Promise<Rerun> {
  const groups = await db.all<{ shown: RunState; runs: number }>(
    `SELECT ${STATE} AS shown, ${COUNT} AS runs ${CHOSEN} GROUP BY shown`,
    [row.id],
  );
  const counts: Rerun["counts"] = Object.fromEntries(groups.map(({ shown, runs }) => [shown, runs]));
  const stale = await db.get<{ runs: number }>(
    `SELECT ${COUNT} AS runs ${CHOSEN} AND (stale = 1 OR (stage = 'started' AND ${IS_STALE} = 1))`,
    [row.id],
  );
  const problems = counts.failed
    ? await db.all<{ run_id: string; logical_date: number; error: string | null }>(
        `SELECT runs.run_id, runs.logical_date, rerun_runs.error ${CHOSEN} AND ${STATE} = 'failed' ORDER BY runs.logical_date LIMIT ?`,
        [row.id, MOST_PROBLEMS],
      )
    : [];
  return {
    rerunId: row.id,
    dagId: row.dag_id,
    from: isoTime(row.from_date),
    to: isoTime(row.to_date),
    ...(JSON.parse(row.choice) as RerunChoice),
    concurrency: row.concurrency,
    createdAt: isoTime(row.created_at),
    total: groups.reduce((sum, { runs }) => sum + runs, 0),
    counts,
    stale: stale!.runs,
    done: !counts.queued && !counts.running,
    heldBy: counts.running ? await readHeldBy(db, RUNNING, row.id) : [],
    problems: problems.map((run) => ({
      runId: run.run_id,
      logicalDate: isoTime(run.logical_date),
      refusal: run.error,
    })),
  };
}
