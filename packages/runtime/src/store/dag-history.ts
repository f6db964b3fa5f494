/** Which runs make up a DAG's history, also across a rename. A run keeps the id that its own build knows. */
import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";
import { findDag } from "../graph/renames.js";
import { placeholders, type Queries } from "./database.js";

/**
 * Records what a build's `formerly` options say. With `current`, it comes just before the build becomes that. An id that
 * the build uses for a DAG is then nobody's former id, and a rename that it undoes counts as a rename back. `known` is the
 * current build as the caller last saw it, which is read again only if another deploy has come in between.
 */
export async function saveFormerDags(
  tx: Queries,
  { dags }: Manifest,
  current: boolean,
  known?: Manifest,
): Promise<void> {
  const present = new Set(dags.map(({ id }) => id));
  const laterIds = current ? await readFormerDags(tx) : new Map<string, string>();
  for (const formerId of laterIds.keys())
    if (present.has(formerId)) await tx.run("DELETE FROM former_dags WHERE former_id = ?", [formerId]);
  const named = new Set(dags.flatMap(({ formerly = [] }) => formerly));
  let replaced: Set<string> | undefined;
  for (const { id, formerly = [] } of dags) {
    const later = laterIds.get(id);
    const formerIds = later === undefined || named.has(later) ? formerly : [...formerly, later];
    for (const formerId of formerIds.filter((each) => !present.has(each))) {
      if (current) {
        replaced ??= await readCurrentDagIds(tx, known);
        await takeOverSchedule(tx, id, formerId, replaced.has(formerId) && !replaced.has(id));
      }
      await tx.run("UPDATE former_dags SET dag_id = ? WHERE dag_id = ?", [id, formerId]);
      await tx.run(
        "INSERT INTO former_dags (former_id, dag_id) VALUES (?, ?) ON CONFLICT (former_id) DO UPDATE SET dag_id = excluded.dag_id",
        [formerId, id],
      );
    }
  }
}

async function readCurrentDagIds(db: Queries, known: Manifest | undefined): Promise<Set<string>> {
  const sql = "SELECT manifest FROM builds JOIN settings ON name = 'current_build' AND value = hash WHERE hash <> ?";
  const other = await db.get<{ manifest: string }>(sql, [known?.hash ?? ""]);
  return new Set((other ? (JSON.parse(other.manifest) as Manifest) : known)?.dags.map(({ id }) => id));
}

/**
 * Gives a renamed DAG its pause and its place in the schedule, or a catch-up would run every tick again, and its dates
 * of `perDate`, or those that are still open would get no run. If `formerId` was in use until now, they replace what
 * `id` has from an earlier time.
 */
async function takeOverSchedule(tx: Queries, id: string, formerId: string, wasInUse: boolean): Promise<void> {
  const hasRow = "EXISTS (SELECT 1 FROM schedules former WHERE former.dag_id = ?)";
  if (wasInUse) await tx.run(`DELETE FROM schedules WHERE dag_id = ? AND ${hasRow}`, [id, formerId]);
  const kept = "paused, definition, deployed_at, active_since, last_tick, asset_cursor, asset_owed";
  const schedule = `INSERT INTO schedules (dag_id, ${kept}) SELECT ?, ${kept} FROM schedules WHERE dag_id = ?
    ON CONFLICT (dag_id) DO NOTHING`;
  const dates = `UPDATE asset_dates SET consumer_id = ? WHERE consumer_id = ?
    AND NOT EXISTS (SELECT 1 FROM asset_dates own WHERE own.consumer_id = ?)`;
  await tx.run(schedule, [id, formerId]);
  await tx.run(dates, [id, formerId, id]);
}

/** The present id of each former one. */
export async function readFormerDags(db: Queries): Promise<Map<string, string>> {
  const rows = await db.all<{ former_id: string; dag_id: string }>("SELECT * FROM former_dags");
  return new Map(rows.map((row) => [row.former_id, row.dag_id]));
}

/** The id that has taken the place of `dagId`, or else that one. */
export async function presentDagId(db: Queries, dagId: string): Promise<string> {
  return (
    (await db.get<{ dag_id: string }>("SELECT dag_id FROM former_dags WHERE former_id = ?", [dagId]))?.dag_id ?? dagId
  );
}

/** The DAG of a build that has this id, or had it before a rename or the rollback of one. */
export async function findPresentDag(
  db: Queries,
  manifest: Manifest | undefined,
  dagId: string,
): Promise<DagManifest | undefined> {
  return findDag(manifest, dagId) ?? findDag(manifest, await presentDagId(db, dagId));
}

/** A table `ids`, whose column `id` has every id that a DAG has had. `dagId` is SQL for any of them, and appears four times. */
function idsOfDag(dagId: string): string {
  const present = `coalesce((SELECT dag_id FROM former_dags WHERE former_id = ${dagId}), ${dagId})`;
  return `(SELECT ${present} AS id UNION ALL SELECT former_id FROM former_dags WHERE dag_id = ${present}) ids`;
}

/** The values for `idsOfDag("?")`. */
export const dagIdParams = (dagId: string): string[] => [dagId, dagId, dagId, dagId];

/**
 * SQL for the id of a DAG's newest run, under all its ids, among the rows `dated` that pass `onDate`. That condition
 * must fix `dated.logical_date`, so that each id takes one step in the index `runs_by_date`.
 */
export const newestRun = (onDate: string, dagId: string): string => `(
  SELECT max((SELECT max(run_id) FROM runs dated WHERE dated.dag_id = ids.id AND ${onDate})) FROM ${idsOfDag(dagId)})`;

/** A condition on `dag_id` that holds for a DAG under all the ids that it has had, followed by its values. */
export async function ofDag(db: Queries, dagId: string): Promise<[sql: string, ...ids: string[]]> {
  const rows = await db.all<{ id: string }>(`SELECT id FROM ${idsOfDag("?")}`, dagIdParams(dagId));
  const ids = rows.map(({ id }) => id);
  return [`dag_id IN (${placeholders(ids)})`, ...ids];
}

/** The order of runs by logical date, latest first. Of two for one date, the newer comes first. */
export const LATEST_FIRST = "logical_date DESC, run_id DESC";

/** Holds for the row of `runs` that stands for its logical date: the newest. `dag` is the SQL that `ofDag` gave. */
export const standsForDate = (dag: string): string => `NOT EXISTS (
  SELECT 1 FROM runs newer WHERE newer.${dag} AND newer.logical_date = runs.logical_date AND newer.run_id > runs.run_id)`;

/** The id of the run that has this idempotency key, under whichever id its DAG has had. */
export async function runWithKey(db: Queries, dagId: string, key: string): Promise<string | undefined> {
  const [dag, ...ids] = await ofDag(db, dagId);
  const sql = `SELECT run_id FROM runs WHERE ${dag} AND idempotency_key = ?`;
  return (await db.get<{ run_id: string }>(sql, [...ids, key]))?.run_id;
}

/** For a row of `runs` that failed or was cancelled: the id of the newest run of its logical date, if that succeeded. */
export const REPAIRED_BY = `CASE WHEN state IN ('failed', 'cancelled') THEN (
  SELECT run_id FROM runs newest
  WHERE newest.run_id = ${newestRun("dated.logical_date = runs.logical_date", "runs.dag_id")} AND newest.state = 'success') END`;

/** Gives 1 for a row of `runs` that has a stale instance. */
export const IS_STALE =
  "(SELECT 1 FROM instances WHERE instances.run_id = runs.run_id AND instances.stale = 1 LIMIT 1)";

/** Holds for the row `later` of `runs` if it is for a date after `date`, and was not made ahead of that date. */
export const isLaterThan = (date: string): string =>
  `later.logical_date > ${date} AND later.logical_date <= later.started_at`;

/** Whether a run of the DAG has succeeded for a date after `logicalDate`. */
export async function hasLaterSuccess(db: Queries, dagId: string, logicalDate: number): Promise<boolean> {
  const sql = `SELECT 1 FROM runs later WHERE later.dag_id = ? AND ${isLaterThan("?")} AND later.state = 'success' LIMIT 1`;
  return (await db.get(sql, [dagId, logicalDate])) !== undefined;
}
