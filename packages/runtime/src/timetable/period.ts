/** What backfills and reruns share: a period of logical dates, and a limit on their active runs. */
import { invalidField } from "@taskflow/sdk/errors";
import { parseDate } from "@taskflow/sdk/parse-date";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { isoTime } from "../queries/sql.js";
import { BACKLOG_RUNS } from "../store/schedules.js";

/** The most logical dates that one backfill or rerun may cover. */
export const MOST_DATES = 50_000;

export interface PeriodRequest {
  /** ISO dates, both included. One with no offset is in the DAG's zone, and `to` with no time means all of that day. */
  from: string | Date;
  to: string | Date;
  /** How many of its runs may be active at once. Default: the DAG's `maxActiveRuns`, or 16. */
  concurrency?: number | undefined;
}

/** Checks a request, and gives its dates as epoch milliseconds. */
export function readPeriod(dag: DagManifest, request: PeriodRequest): Record<keyof PeriodRequest, number> {
  const { concurrency = dag.maxActiveRuns ?? BACKLOG_RUNS } = request;
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MOST_DATES) {
    throw invalidField("concurrency", `The concurrency must be a whole number from 1 to ${MOST_DATES}.`);
  }
  const [from, to] = [readBound("from", request.from, dag.timezone), readBound("to", request.to, dag.timezone)];
  if (to < from) throw invalidField("to", `The period ends (${isoTime(to)}) before it starts (${isoTime(from)}).`);
  return { from, to, concurrency };
}

/** One end of a period, as `PeriodRequest` describes it, in epoch milliseconds. */
export function readBound(field: "from" | "to", date: string | Date, timezone: string | undefined): number {
  const isWholeDay = field === "to" && typeof date === "string" && /^\d{4}-\d\d-\d\d$/.test(date);
  const parsed = parseDate(isWholeDay ? `${date}T23:59:59.999` : date, timezone);
  if (parsed) return parsed.getTime();
  const message = `"${field}" must be an ISO date such as 2026-03-01 or 2026-03-01T06:00:00Z, not "${String(date)}".`;
  throw invalidField(field, message);
}
