/** Backfills as stored: which ticks they cover, and how far they are. `backfill-source.ts` starts their runs. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { encode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import { parseDate } from "@taskflow/sdk/graph/timing";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { RunState } from "@taskflow/sdk/states";
import type { Page } from "../queries/shapes/common.js";
import type { Backfill } from "../queries/shapes/dags.js";
import { allOf, cursorKey, isoTime, onePast, type Paging, toPage } from "../queries/sql.js";
import { newId } from "../scheduler/ids.js";
import type { Database, Queries, Table } from "../store/database.js";
import { announce, BACKLOG_RUNS } from "./state.js";
import { requireTicks, type Tick, tickJson, type TickJson } from "./ticks.js";

/** The most ticks that one backfill may cover. */
const MOST_BACKFILL_TICKS = 50_000;
const TICKS_PER_TURN = 500;

export interface BackfillRequest {
  /** ISO dates, both included. One with no offset is in the DAG's zone, and `to` with no time means all of that day. */
  from: string | Date;
  to: string | Date;
  /** How many of its runs may be active at once. Default: the DAG's `maxActiveRuns`, or 16. */
  concurrency?: number | undefined;
  /** Also runs the dates that have a run which succeeded or is unfinished. Default: false. */
  rerun?: boolean | undefined;
  /** Stores nothing. Default: false. */
  dryRun?: boolean | undefined;
  /** Default: `{}`. */
  params?: unknown;
}

export interface BackfillStarted {
  /** Null for a dry run, and when every date is skipped. */
  backfill: Backfill | null;
  dates: (TickJson & { skipped: boolean })[];
}

export interface BackfillRow {
  id: string;
  dag_id: string;
  from_date: number;
  to_date: number;
  concurrency: number;
  /** In the XCom encoding, as the user gave them. */
  params: string;
  total: number;
  /** How many ticks were given up before they had a run. */
  dropped: number;
  error: string | null;
  created_at: number;
}

/** A tick that may have no run yet. */
export interface BackfillTickRow {
  backfill_id: string;
  logical_date: number;
  interval_start: number;
}

const BACKFILL_TICKS: Table<BackfillTickRow> = {
  name: "backfill_ticks",
  key: ["backfill_id", "logical_date"],
  columns: ["backfill_id", "logical_date", "interval_start"],
};

const TICKS_WITHOUT_RUNS = `
  SELECT count(*) FROM backfill_ticks t WHERE t.backfill_id = ? AND NOT EXISTS (
    SELECT 1 FROM runs r WHERE r.backfill_id = t.backfill_id AND r.logical_date = t.logical_date)`;

/** Stores a backfill of the ticks in a period that have passed. A server, or `driveBackfill`, then starts its runs. */
export async function createBackfill(
  db: Database,
  dag: DagManifest,
  request: BackfillRequest,
  now = Date.now(),
): Promise<BackfillStarted> {
  const { concurrency = dag.maxActiveRuns ?? BACKLOG_RUNS, rerun, dryRun, params = {} } = request;
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MOST_BACKFILL_TICKS) {
    throw invalid("concurrency", `The concurrency must be a whole number from 1 to ${MOST_BACKFILL_TICKS}.`);
  }
  const from = timeOf("from", request.from, dag);
  const wholeDay = typeof request.to === "string" && /^\d{4}-\d\d-\d\d$/.test(request.to);
  const to = timeOf("to", request.to, dag, wholeDay ? "T23:59:59.999" : "");
  if (to < from) throw invalid("to", `The period ends (${isoTime(to)}) before it starts (${isoTime(from)}).`);
  const ticks = await ticksBetween(dag, from, Math.min(to, now));

  const id = newId();
  const plan = async (queries: Queries): Promise<Tick[]> => {
    const standing = rerun ? new Set() : await standingDates(queries, dag.id, from, to);
    return ticks.filter((tick) => !standing.has(tick.logicalDate));
  };
  const wanted = dryRun
    ? await plan(db)
    : await db.transaction(async (tx) => {
        const chosen = await plan(tx);
        if (chosen.length === 0) return chosen;
        await tx.run(
          "INSERT INTO backfills (id, dag_id, from_date, to_date, concurrency, params, total, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
          [id, dag.id, from, to, concurrency, encode(params, "params"), chosen.length, now],
        );
        await tx.upsert(
          BACKFILL_TICKS,
          chosen.map((tick) => ({
            backfill_id: id,
            logical_date: tick.logicalDate,
            interval_start: tick.intervalStart,
          })),
        );
        await announce(tx);
        return chosen;
      });
  const included = new Set(wanted);
  return {
    backfill: dryRun || wanted.length === 0 ? null : await getBackfill(db, id),
    dates: ticks.map((tick) => ({ ...tickJson(tick), skipped: !included.has(tick) })),
  };
}

/** A backfill with its progress. Rejects with `not_found` if there is none. */
export async function getBackfill(db: Queries, id: string): Promise<Backfill> {
  const row = await db.get<BackfillRow>("SELECT * FROM backfills WHERE id = ?", [id]);
  if (!row) throw new TaskflowError("not_found", `There is no backfill "${id}".`);
  return withProgress(db, row);
}

/** Backfills with their progress, newest first. */
export async function listBackfills(
  db: Queries,
  query: Paging & { dagId?: string | undefined } = {},
): Promise<Page<Backfill>> {
  const { sql, params } = allOf(["dag_id = ?", query.dagId], ["id < ?", cursorKey(query, "string")[0]]);
  const rows = await db.all<BackfillRow>(`SELECT * FROM backfills WHERE ${sql} ORDER BY id DESC LIMIT ?`, [
    ...params,
    onePast(query),
  ]);
  const page = toPage(
    rows,
    query,
    (row) => [row.id],
    (row) => withProgress(db, row),
  );
  return { ...page, items: await Promise.all(page.items) };
}

/** Gives up the ticks that have no run yet. */
export function dropTicks(db: Database, id: string, error: string | null): Promise<void> {
  return db.transaction(async (tx) => {
    const sql = `UPDATE backfills SET dropped = dropped + (${TICKS_WITHOUT_RUNS}), error = coalesce(error, ?) WHERE id = ?`;
    await tx.run(sql, [id, error, id]);
    await tx.run("DELETE FROM backfill_ticks WHERE backfill_id = ?", [id]);
  });
}

async function withProgress(db: Queries, row: BackfillRow): Promise<Backfill> {
  // One statement, so that a tick which gets its run meanwhile is counted once.
  const groups = await db.all<{ state: RunState; runs: number }>(
    `SELECT state, count(*) AS runs FROM runs WHERE backfill_id = ? GROUP BY state
     UNION ALL SELECT 'queued', (${TICKS_WITHOUT_RUNS})`,
    [row.id, row.id],
  );
  const counts: Backfill["counts"] = {};
  for (const { state, runs } of groups) if (runs > 0) counts[state] = (counts[state] ?? 0) + runs;
  // A tick that was dropped while its run was being created has that run.
  const dropped = Math.min(row.dropped, row.total - groups.reduce((sum, { runs }) => sum + runs, 0));
  if (dropped > 0) counts.cancelled = (counts.cancelled ?? 0) + dropped;
  return {
    backfillId: row.id,
    dagId: row.dag_id,
    from: isoTime(row.from_date),
    to: isoTime(row.to_date),
    concurrency: row.concurrency,
    createdAt: isoTime(row.created_at),
    total: row.total,
    counts,
    done: !counts.queued && !counts.running,
    error: row.error,
  };
}

async function ticksBetween(dag: DagManifest, from: number, to: number): Promise<Tick[]> {
  const ticks = requireTicks(dag);
  const found: Tick[] = [];
  for (let time = ticks.after(from - 1); time !== undefined && time <= to; time = ticks.after(time)) {
    if (found.length === MOST_BACKFILL_TICKS) {
      const limit = MOST_BACKFILL_TICKS.toLocaleString("en-US");
      throw invalid(
        "to",
        `A backfill covers at most ${limit} ticks. End this one before ${isoTime(time)}, and start another there.`,
      );
    }
    const previous = found.at(-1);
    found.push(previous ? { logicalDate: time, intervalStart: previous.logicalDate } : ticks.at(time));
    if (found.length % TICKS_PER_TURN === 0) await nextTurn();
  }
  if (found.length > 0) return found;
  const bounds = dag.startDate || dag.endDate ? " and within the DAG's startDate and endDate" : "";
  throw invalid(
    "from",
    `DAG "${dag.id}" has no tick in that period. A backfill covers only ticks in the past${bounds}.`,
  );
}

/** The dates that succeeded, are running, or wait in another backfill. */
async function standingDates(db: Queries, dagId: string, from: number, to: number): Promise<Set<number>> {
  const rows = await db.all<{ logical_date: number }>(
    `SELECT logical_date FROM runs
     WHERE dag_id = ? AND logical_date BETWEEN ? AND ? AND (state = 'success' OR ended_at IS NULL)
     UNION SELECT logical_date FROM backfill_ticks WHERE backfill_id IN (SELECT id FROM backfills WHERE dag_id = ?)`,
    [dagId, from, to, dagId],
  );
  return new Set(rows.map((row) => row.logical_date));
}

function timeOf(field: string, date: string | Date, { timezone }: DagManifest, suffix = ""): number {
  const parsed = parseDate(typeof date === "string" ? date + suffix : date, timezone);
  if (parsed) return parsed.getTime();
  throw invalid(
    field,
    `"${field}" must be an ISO date such as 2024-03-01 or 2024-03-01T06:00:00Z, not "${String(date)}".`,
  );
}

function invalid(field: string, message: string): TaskflowError {
  return new TaskflowError("invalid", message, [{ field, message }]);
}
