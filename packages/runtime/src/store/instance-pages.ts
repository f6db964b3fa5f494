/** Reads a run's instances a page at a time, so that a run of any size holds up no other. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import { isFinal, type MapIndex, type TaskState } from "@taskflow/sdk/states";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import { advance, type Span, StoredSpans } from "../graph/spans.js";
import type { InstanceId, Reason } from "../graph/types.js";
import type { BriefRow, Cursor, InstancePage } from "../machine/ports.js";
import type { Queries, SqlValue } from "./database.js";
import { HAS_REMAINS } from "./remains.js";
import type { InstanceRow, Progress } from "./rows.js";

/** How to read: `size` rows at a time, with `pause` between pages. */
export interface Slicing {
  size: number;
  pause(): Promise<unknown>;
}

/** The condition for a span's rows, which takes `spanParams`. */
export const IN_SPAN = "run_id = ? AND task_id = ? AND map_key BETWEEN ? AND ?";
const FROM_CURSOR = "run_id = ? AND (task_id, map_key) >= (?, ?)";
const BEFORE_CURSOR = "(task_id, map_key) < (?, ?)";
/** Sorts after every map key. */
const LAST_KEY = "~";
const NO_PROGRESS: Progress = {};
/** `StoredSpan.hasRemains`. Most rows of a large run need no look at another table. */
const REMAINS = `CASE WHEN attempt = 0 OR state = 'pending' OR state = 'success' AND reason IS NULL THEN 0 WHEN ${HAS_REMAINS} THEN 1 ELSE 0 END`;

export function spanParams(runId: string, { taskId, mapIndex, count }: Span): SqlValue[] {
  return [runId, taskId, mapKey(mapIndex), mapKey(advance(mapIndex, count - 1))];
}

const after = ({ taskId, mapIndex }: InstanceId): Cursor => [taskId, `${mapKey(mapIndex)} `];

/**
 * A page comes as one text with a line for each row, since the drivers take longer to hand a cell over than the database
 * to find it. Only an `xcomBackend`'s handle can hold a line break, which is then followed by a tab.
 */
async function readBriefs(
  db: Queries,
  runId: string,
  from: Cursor,
  size: number,
  extra: "value" | "hasRemains",
): Promise<BriefRow[]> {
  const value = extra === "value" ? "replace(coalesce(value, ''), '\n', '\n\t')" : "''";
  const remains = extra === "hasRemains" ? REMAINS : "0";
  const sql = `SELECT string_agg(line, '\n') AS text FROM (
    SELECT concat_ws('\t', task_id, state, attempt, coalesce(reason, ''), coalesce(progress, ''), coalesce(stale, 0), ${remains}, map_key, ${value}) AS line
    FROM instances WHERE ${FROM_CURSOR} ORDER BY task_id, map_key LIMIT ${size}
  ) page`;
  const { text } = (await db.get<{ text: string | null }>(sql, [runId, ...from]))!;
  let start = "\0";
  let shared!: Omit<BriefRow, "mapIndex">;
  return (text?.split(/\n(?!\t)/) ?? []).map((line) => {
    if (!line.startsWith(start)) {
      const fields = line.split("\t", 7) as [string, TaskState, string, string, string, string, string];
      const [taskId, state, attempt, reason, progress, stale, remains] = fields;
      start = `${fields.join("\t")}\t`;
      const { stops } = progress ? (JSON.parse(progress) as Progress) : NO_PROGRESS;
      shared = {
        taskId,
        state,
        attempt: Number(attempt),
        reason: reason ? (JSON.parse(reason) as Reason) : undefined,
        stops,
        hasRemains: remains === "1",
        isStale: stale === "1",
      };
    }
    const { taskId, state, attempt, reason, stops, hasRemains, isStale } = shared;
    const tab = line.indexOf("\t", start.length);
    const stored = line.slice(tab + 1).replaceAll("\n\t", "\n") || undefined;
    return {
      taskId,
      mapIndex: parseMapKey(line.slice(start.length, tab)),
      state,
      attempt,
      reason,
      stops,
      hasRemains,
      isStale,
      value: stored,
    };
  });
}

/** The first failure of each task in the page comes with its error. */
export async function readPage(db: Queries, runId: string, from: Cursor, size: number): Promise<InstancePage> {
  const briefs = await readBriefs(db, runId, from, size, "value");
  const last = briefs.at(-1);
  const failed = briefs.filter(({ state }) => state === "failed");
  const failures = new Map(failed.toReversed().map((brief) => [brief.taskId, brief]));
  for (const brief of failures.values()) {
    const [row] = await readRows(db, runId, [{ ...brief, count: 1 }]);
    if (row?.error) brief.error = JSON.parse(row.error) as ErrorInfo;
  }
  const sql = `SELECT * FROM instances WHERE ${FROM_CURSOR} AND ${BEFORE_CURSOR} AND state IN ('queued', 'waiting', 'up_for_retry')`;
  const hasUnsettled = briefs.some(({ state }) => state !== "pending" && !isFinal(state));
  const unsettled = hasUnsettled ? await db.all<InstanceRow>(sql, [runId, ...from, ...after(last!)]) : [];
  return { briefs, unsettled, next: briefs.length < size ? undefined : after(last!) };
}

export async function readRows(db: Queries, runId: string, spans: readonly Span[]): Promise<InstanceRow[]> {
  const sql = `SELECT * FROM instances WHERE ${IN_SPAN}`;
  const rows: InstanceRow[][] = [];
  for (const span of spans) rows.push(await db.all<InstanceRow>(sql, spanParams(runId, span)));
  return rows.flat();
}

/** With `near`, a task that fills a page is read on only at and below that index. */
export async function readSpans(db: Queries, runId: string, slicing: Slicing, near?: InstanceId): Promise<StoredSpans> {
  const spans = new StoredSpans();
  for (let from: Cursor = ["", ""]; ; await slicing.pause()) {
    const briefs = await readBriefs(db, runId, from, slicing.size, "hasRemains");
    for (const brief of briefs)
      spans.append(brief, brief.state, brief.attempt, brief.reason?.type, brief.isStale, brief.hasRemains);
    if (briefs.length < slicing.size) return spans;
    const last = briefs.at(-1)!;
    from = after(last);
    if (!near || briefs[0]!.taskId !== last.taskId) continue;
    const only = last.taskId === near.taskId || near.mapIndex.length > 0 ? near.mapIndex : null;
    spans.partlyRead.set(last.taskId, only);
    if (!only || !mapKey(last.mapIndex).startsWith(mapKey(only))) from = [last.taskId, nextKey(only, from[1])];
  }
}

/** Where to read on from the key `from`, to get the rows at and below `only` and those that stand for it. */
function nextKey(only: MapIndex | null, from: string): string {
  const keys = only?.map((_, depth) => mapKey(only.slice(0, depth + 1))) ?? [];
  return keys.find((key) => key >= from) ?? LAST_KEY;
}

/** The instances that have attempts in the history and no row. Their state is given as pending. */
export async function readDeletedSpans(db: Queries, runId: string, slicing: Slicing): Promise<StoredSpans> {
  const spans = new StoredSpans();
  const lastOfPage = `SELECT task_id, map_key FROM attempts WHERE ${FROM_CURSOR} ORDER BY task_id, map_key LIMIT 1 OFFSET ?`;
  const deleted = (condition: string): string => `
    SELECT task_id, map_key, max(attempt) AS attempt FROM attempts a WHERE ${FROM_CURSOR} ${condition} AND NOT EXISTS (
      SELECT 1 FROM instances i WHERE i.run_id = a.run_id AND i.task_id = a.task_id AND i.map_key = a.map_key
    ) GROUP BY task_id, map_key ORDER BY task_id, map_key`;
  for (let from: Cursor = ["", ""]; ; await slicing.pause()) {
    const last: InstanceRow | undefined = await db.get<InstanceRow>(lastOfPage, [runId, ...from, slicing.size]);
    const end: Cursor | undefined = last && [last.task_id, `${last.map_key} `];
    const sql = deleted(end ? `AND ${BEFORE_CURSOR}` : "");
    for (const row of await db.all<InstanceRow>(sql, [runId, ...from, ...(end ?? [])]))
      spans.append({ taskId: row.task_id, mapIndex: parseMapKey(row.map_key) }, "pending", row.attempt);
    if (!end) return spans;
    from = end;
  }
}
