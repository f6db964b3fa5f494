/** Creates backfills. `backfill-source.ts` starts their runs. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { encode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import { parseDate } from "@taskflow/sdk/graph/timing";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { getBackfill } from "../queries/backfills.js";
import type { Backfill } from "../queries/shapes/dags.js";
import { isoTime } from "../queries/sql.js";
import { newId } from "../ids.js";
import type { RunRequest } from "../shell/types.js";
import type { Store } from "../store.js";
import { insertBackfill, ticksToRun } from "../store/backfills.js";
import type { Database } from "../store/database.js";
import { BACKLOG_RUNS } from "../store/schedules.js";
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

/** Has a scheduler check the params, seals the secret ones, and then calls `createBackfill`. A preview of the dates needs no params. */
export async function startBackfill(
  { db, secrets }: Pick<Store, "db" | "secrets">,
  scheduler: { checkParams(request: RunRequest): Promise<void> },
  dag: DagManifest,
  request: BackfillRequest,
): Promise<BackfillStarted> {
  const { dryRun, params } = request;
  if (!dryRun || params !== undefined) await scheduler.checkParams({ dagId: dag.id, params });
  return createBackfill(db, dag, { ...request, params: await secrets.sealParams(params, dag.params) });
}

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
  const row = { id, dag_id: dag.id, from_date: from, to_date: to, concurrency, created_at: now };
  const wanted = dryRun
    ? await ticksToRun(db, row, ticks, rerun)
    : await insertBackfill(db, { ...row, params: encode(params, "params") }, ticks, rerun);
  const included = new Set(wanted);
  return {
    backfill: dryRun || wanted.length === 0 ? null : await getBackfill(db, id),
    dates: ticks.map((tick) => ({ ...tickJson(tick), skipped: !included.has(tick) })),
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
