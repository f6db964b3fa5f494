/** The SQL behind the machine's `Operations`, which explains each. */
import type { Reason } from "../graph/types.js";
import type { AdmissionGroup, Operations } from "../machine/ports.js";
import { OF_RUN } from "./asset-cursor.js";
import { takeUpdateEvents } from "./asset-updates.js";
import { releaseChildren } from "./children.js";
import { isLaterThan } from "./dag-history.js";
import { placeholders, type Transaction } from "./database.js";
import { takePlaces } from "./group-places.js";
import { IN_SPAN, spanParams } from "./instance-pages.js";
import { dropState } from "./instance-state.js";
import {
  beginSpreading,
  endSpreading,
  forgetReads,
  outdateReaders,
  outdateWaiters,
  readAwaitedBefore,
} from "./readers.js";
import { dropNeedlessStale, HAS_READ, hasState } from "./remains.js";
import { keepOutcome } from "./reruns.js";
import { changePace } from "./paces.js";
import { ATTEMPTS, AWAITS_OWNER, RUNS, type RunRow, TABLES, type WaitRow } from "./rows.js";
import { lastEventSeq, readRun } from "./run-reads.js";
import { upsertSql } from "./upsert-sql.js";

type InCommit = {
  [Name in keyof Operations]: (
    tx: Transaction,
    owner: string,
    ...args: Parameters<Operations[Name]>
  ) => Promise<ReturnType<Operations[Name]>>;
};

/** A creation that is repeated must not undo what has become of the run since. */
const NEW_RUNS = { ...RUNS, fixed: RUNS.columns };
const NEW_EVENTS = { ...TABLES.outbox, fixed: TABLES.outbox.columns };

const ARCHIVED = ATTEMPTS.columns.map((column) =>
  column === "state" ? "CASE WHEN state IN ('up_for_retry', 'queued') THEN 'failed' ELSE state END" : column,
);
const ARCHIVE = upsertSql(
  ATTEMPTS,
  `SELECT ${ARCHIVED.join()} FROM instances WHERE ${IN_SPAN} AND started_at IS NOT NULL`,
);
const BLANKED = "pool slots build queue queued_at started_at ended_at error reason notes value progress stale".split(
  " ",
);
const RESET = `UPDATE instances SET state = 'pending', ${BLANKED.map((column) => `${column} = NULL`).join()} WHERE ${IN_SPAN}`;
/** An instance that goes on from a state has read its inputs, and only a row that is not pending can say so. */
const CONTINUE = `UPDATE instances SET state = 'queued' WHERE ${IN_SPAN} AND ${hasState("instances")}`;

/**
 * A run that has no next tick stops being the latest when it is opened again after a later one has started, or is taken
 * up after a later one has succeeded. A run that was made ahead of its date does not count.
 */
const SUPERSEDE = `UPDATE runs SET is_latest = 0 WHERE run_id = ? AND is_latest = 1 AND latest_until IS NULL AND EXISTS (
  SELECT 1 FROM runs later WHERE later.dag_id = runs.dag_id AND ${isLaterThan("runs.logical_date")}
    AND (runs.ended_at IS NOT NULL OR later.state = 'success'))`;

/** The queued runs that a pause of their DAG holds: those that its schedule made, and that nobody has opened again. */
export const HELD_BY_PAUSE = `kind IN ('scheduled', 'asset') AND started_at IS NULL AND slas_from IS NULL
  AND EXISTS (SELECT 1 FROM schedules WHERE schedules.dag_id = runs.dag_id AND paused = 1)`;

export const operations: InCommit = {
  async createRuns(tx, _owner, runs) {
    const sql = "SELECT run_id FROM runs WHERE dag_id = ? AND idempotency_key = ?";
    const keyed = runs.filter(({ row }) => row.idempotency_key !== null);
    const keyOf = ({ dag_id, idempotency_key }: RunRow): string => `${dag_id}\0${idempotency_key}`;
    // A run that is dated by the moment of its creation has no older one for its date.
    const dated = runs.filter(({ row }) => row.idempotency_key !== null || row.logical_date !== row.created_at);
    const [stored, awaited] = await Promise.all([
      Promise.all(keyed.map(({ row }) => tx.get<RunRow>(sql, [row.dag_id, row.idempotency_key]))),
      Promise.all(dated.map(({ row }) => readAwaitedBefore(tx, row))),
    ]);
    const first = new Map<string, string>();
    for (const [at, { row }] of keyed.entries())
      if (!first.has(keyOf(row))) first.set(keyOf(row), (stored[at] ?? row).run_id);
    const ids = runs.map(({ row }) => (row.idempotency_key === null ? row.run_id : first.get(keyOf(row))!));
    const fresh = runs.filter(({ row }, at) => row.run_id === ids[at]);
    await tx.upsert(
      NEW_RUNS,
      fresh.map(({ row }) => row),
    );
    await tx.upsert(
      NEW_EVENTS,
      fresh.flatMap(({ events }) => events),
    );
    await tx.upsert(
      TABLES.cacheBypasses,
      fresh.flatMap(({ row, bypassesCache }) => (bypassesCache ? { run_id: row.run_id } : [])),
    );
    const replaced = new Set(dated.flatMap((run, at) => (awaited[at] && fresh.includes(run) ? awaited[at] : [])));
    for (const runId of replaced) outdateWaiters(tx, runId);
    return { ids, hasReaders: replaced.size > 0 };
  },

  async takeOver(tx, owner, runId, build) {
    tx.send(SUPERSEDE, [runId]);
    const free = `coalesce(owner, ?) IN (?, '${AWAITS_OWNER}')`;
    const sql = `UPDATE runs SET owner = ? WHERE run_id = ? AND build = ? AND ${free} RETURNING *`;
    return (await tx.all<RunRow>(sql, [owner, runId, build, owner, owner]))[0];
  },

  async letGo(tx, owner, runId) {
    tx.send("UPDATE runs SET owner = NULL WHERE run_id = ? AND owner = ?", [runId, owner]);
  },

  async admitRuns(tx, owner, groups) {
    // The groups of one DAG take turns. Those of different DAGs share their round trips.
    const turns = new Map<string, Promise<string[]>>();
    const admitted = groups.map((group) => {
      const turn = Promise.all(group.dagIds.flatMap((id) => turns.get(id) ?? [])).then(() => admit(tx, owner, group));
      for (const id of group.dagIds) turns.set(id, turn);
      return turn;
    });
    return (await Promise.all(admitted)).flat();
  },

  takePlaces,
  takeUpdateEvents,

  async resetInstances(tx, _owner, runId, spans, continued) {
    for (const span of spans) {
      const params = spanParams(runId, span);
      const continues = continued.includes(span.taskId);
      dropState(tx, params, continues);
      forgetReads(tx, params);
      tx.send(ARCHIVE, params);
      tx.send(`DELETE FROM xcoms WHERE ${IN_SPAN}`, params);
      tx.send(`DELETE FROM instances WHERE ${IN_SPAN} AND attempt = 0`, params);
      tx.send(RESET, params);
      if (continues) tx.send(CONTINUE, params);
    }
  },

  async setStale(tx, _owner, runId, spans, isStale) {
    // An attempt may end between an edit's plan and this. If it left nothing, nothing is stale.
    const sql = isStale
      ? `UPDATE instances SET stale = 1 WHERE ${IN_SPAN} AND ${HAS_READ}`
      : `UPDATE instances SET stale = NULL WHERE ${IN_SPAN}`;
    for (const span of spans) tx.send(sql, spanParams(runId, span));
  },

  async dropPushed(tx, _owner, runId, spans) {
    for (const span of spans) {
      const params = spanParams(runId, span);
      tx.send(`DELETE FROM xcoms WHERE ${IN_SPAN}`, params);
      tx.send(`UPDATE instances SET stale = NULL WHERE ${IN_SPAN}`, params);
    }
  },

  async moveRun(tx, _owner, runId, { dag_id, params, given_params }) {
    // A run under the new id may have taken the key since.
    const taken =
      "SELECT 1 FROM runs other WHERE dag_id = ? AND idempotency_key = runs.idempotency_key AND run_id <> runs.run_id";
    tx.send(`UPDATE runs SET idempotency_key = NULL WHERE run_id = ? AND EXISTS (${taken})`, [runId, dag_id]);
    tx.send(`UPDATE asset_triggers SET consumer_id = ? WHERE ${OF_RUN}`, [dag_id, runId]);
    tx.send("UPDATE runs SET dag_id = ?, params = ?, given_params = ? WHERE run_id = ?", [
      dag_id,
      params,
      given_params,
      runId,
    ]);
  },

  outdateReaders: (tx, _owner, runId, taskIds) => outdateReaders(tx, runId, taskIds),
  beginSpreading: async (tx, _owner, runId) => beginSpreading(tx, runId),
  endSpreading: async (tx, _owner, runId) => endSpreading(tx, runId),
  keepOutcome: async (tx, _owner, runId) => keepOutcome(tx, runId),

  async releaseChildren(tx, _owner, runId, nodes) {
    for (const span of nodes) releaseChildren(tx, runId, span);
  },

  async removePending(tx, _owner, runId, spans) {
    for (const span of spans)
      tx.send(`DELETE FROM instances WHERE ${IN_SPAN} AND state = 'pending'`, spanParams(runId, span));
  },

  changePace: (tx, _owner, ...args) => changePace(tx, ...args),

  async failRun(tx, _owner, runId, error, now, events) {
    const params = [JSON.stringify(error), now, runId];
    const failed = await tx.run(
      `UPDATE runs SET state = 'failed', error = ?, ended_at = ?, result = NULL, stopping = NULL
       WHERE run_id = ? AND ended_at IS NULL`,
      params,
    );
    tx.send(
      `UPDATE instances SET state = 'failed', error = ?, ended_at = ?, reason = NULL, progress = NULL
       WHERE run_id = ? AND state IN ('queued', 'running', 'waiting', 'up_for_retry')`,
      params,
    );
    dropNeedlessStale(tx, "run_id = ?", [runId]);
    tx.send("DELETE FROM waits WHERE run_id = ?", [runId]);
    tx.send("DELETE FROM group_places WHERE run_id = ?", [runId]);
    const giveUp = "UPDATE outbox SET state = 'failed', error = ? WHERE run_id = ? AND state = 'pending'";
    if (!events) tx.send(giveUp, [JSON.stringify(error), runId]);
    else if (failed) await tx.upsert(TABLES.outbox, events(await lastEventSeq(tx, runId)));
    return (await readRun(tx, runId))!;
  },
};

async function admit(tx: Transaction, owner: string, group: AdmissionGroup): Promise<string[]> {
  const { dagIds, backfillId } = group;
  // A server is about to adopt the runs that have no owner. Anyone else would wait for them for ever.
  const live = `ended_at IS NULL${group.countsOrphans ? "" : " AND owner IN (SELECT id FROM owners)"}`;
  const ofDag = (state: string): string =>
    `FROM runs WHERE dag_id IN (${placeholders(dagIds)}) AND state = '${state}' AND ${live}`;
  const queued = `${ofDag("queued")} AND NOT (${HELD_BY_PAUSE})`;
  const [running, waits, backfill, ahead] = await Promise.all([
    tx.all<RunRow>(`SELECT run_id, owner, backfill_id, logical_date ${ofDag("running")}`, dagIds),
    tx.all<WaitRow>(`SELECT DISTINCT reason FROM waits WHERE run_id IN (SELECT run_id ${ofDag("running")})`, dagIds),
    tx.get<{ concurrency: number }>("SELECT concurrency FROM backfills WHERE id = ?", [backfillId]),
    backfillId === null
      ? undefined
      : tx.get<{ runs: number }>(
          `SELECT count(*) AS runs ${queued} AND backfill_id IS NULL AND stopping IS NULL`,
          dagIds,
        ),
  ]);
  const awaitsPast = waits.some(({ reason }) => (JSON.parse(reason) as Reason).type === "depends_on_past");
  const { count, before } = group.room({
    running,
    concurrency: backfill?.concurrency,
    ahead: ahead?.runs ?? 0,
    awaitsPast,
  });
  const sql = `SELECT run_id, owner, logical_date ${queued} AND coalesce(backfill_id, '') = ?
    ORDER BY logical_date, run_id LIMIT ?`;
  const next =
    count > 0 ? await tx.all<RunRow>(sql, [...dagIds, backfillId ?? "", Math.min(count, Number.MAX_SAFE_INTEGER)]) : [];
  // A run that is stored as running, while the machine has it waiting, was admitted by a commit whose answer was lost.
  const admitted = [...running, ...next.filter((run) => run.logical_date < before)]
    .filter((run) => run.owner === owner && group.waits(run.run_id))
    .map((run) => run.run_id);
  for (const runId of admitted) tx.send("UPDATE runs SET state = 'running', deadline = 0 WHERE run_id = ?", [runId]);
  return admitted;
}
