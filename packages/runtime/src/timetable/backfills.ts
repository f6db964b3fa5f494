/** Creates backfills. `backfill-source.ts` starts their runs. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { decode, encode } from "@taskflow/sdk/codec";
import { invalidField } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { getBackfill } from "../queries/backfills.js";
import { currentPlan } from "../queries/current.js";
import type { Backfill } from "../queries/shapes/dags.js";
import { isoTime } from "../queries/sql.js";
import { newId } from "../ids.js";
import type { RunRequest } from "../shell/types.js";
import type { Store } from "../store.js";
import { insertBackfill, readBackfill, ticksToRun } from "../store/backfills.js";
import { findPresentDag } from "../store/dag-history.js";
import type { Database } from "../store/database.js";
import type { Tick } from "../store/schedules.js";
import { MOST_DATES, type PeriodRequest, readPeriod } from "./period.js";
import { requireTicks, type TickJson, tickJson } from "./ticks.js";

const TICKS_PER_TURN = 500;

export interface BackfillRequest extends PeriodRequest {
  /** Also runs the dates that have a run which succeeded or is unfinished. Default: false. */
  rerun?: boolean | undefined;
  /** Stores nothing. Default: false. */
  dryRun?: boolean | undefined;
  /** A second request with the same DAG and key gives the first backfill. */
  idempotencyKey?: string | undefined;
  /** Default: `{}`. */
  params?: unknown;
}

export interface BackfillStarted {
  /** Null for a dry run, and when every date is skipped. A repeat gives the first backfill, and skips every date. */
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

/** Starts a backfill of the dates in an earlier one's period that have not succeeded, with the same params. */
export async function retryBackfill(store: Store, id: string): Promise<BackfillStarted> {
  const { dagId, from, to, concurrency, createdAt } = await getBackfill(store.db, id);
  const params = decode((await readBackfill(store.db, id))!.params);
  const present = await findPresentDag(store.db, await store.builds.current(), dagId);
  const { dag } = await currentPlan(store, present?.id ?? dagId);
  return createBackfill(store.db, dag, { from, to: to < createdAt ? to : createdAt, concurrency, params });
}

/** Stores a backfill of the ticks in a period that have passed. A server, or `driveBackfill`, then starts its runs. */
export async function createBackfill(
  db: Database,
  dag: DagManifest,
  request: BackfillRequest,
): Promise<BackfillStarted> {
  const now = Date.now();
  const { rerun, dryRun, params = {} } = request;
  const { from, to, concurrency } = readPeriod(dag, request);
  const ticks = await ticksBetween(dag, from, Math.min(to, now));

  const row = {
    id: newId(),
    dag_id: dag.id,
    from_date: from,
    to_date: to,
    concurrency,
    rerun: rerun ? 1 : 0,
    idempotency_key: request.idempotencyKey ?? null,
    created_at: now,
  } as const;
  const { id, added } = dryRun
    ? { id: undefined, added: await ticksToRun(db, row, ticks) }
    : await insertBackfill(db, { ...row, params: encode(params, "params") }, ticks);
  const included = new Set(added);
  return {
    backfill: id === undefined ? null : await getBackfill(db, id),
    dates: ticks.map((tick) => ({ ...tickJson(tick), skipped: !included.has(tick) })),
  };
}

async function ticksBetween(dag: DagManifest, from: number, to: number): Promise<Tick[]> {
  const ticks = requireTicks(dag);
  const found: Tick[] = [];
  for (let time = ticks.after(from - 1); time !== undefined && time <= to; time = ticks.after(time)) {
    if (found.length === MOST_DATES) {
      const limit = MOST_DATES.toLocaleString("en-US");
      throw invalidField(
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
  throw invalidField(
    "from",
    `DAG "${dag.id}" has no tick in that period. A backfill covers only ticks in the past${bounds}.`,
  );
}
