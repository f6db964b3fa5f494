/** What the queries share: conditions, paging by key, and columns as JSON. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import type { SqlValue } from "../store/database.js";
import type { InstanceRef, Page } from "./shapes/common.js";

export interface Paging {
  /** Default: 50. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  cursor?: string | undefined;
}

const DEFAULT_LIMIT = 50;
/** A count as a number in both databases. */
export const COUNT = "CAST(count(*) AS INTEGER)";

/** The ids of the runs that have not ended. */
export const UNFINISHED = "SELECT run_id FROM runs WHERE ended_at IS NULL";

/** SQL with the values of its placeholders. */
export type Condition = readonly [sql: string, ...values: (SqlValue | undefined)[]];

/** Joins conditions with AND, leaving out each that has an undefined value. */
export function allOf(...conditions: Condition[]): { sql: string; params: SqlValue[] } {
  const given = conditions.filter((condition) => !condition.includes(undefined));
  return {
    sql: given.map(([sql]) => sql).join(" AND ") || "1 = 1",
    params: given.flatMap(([, ...values]) => values as SqlValue[]),
  };
}

/** The instances at or below a map index. */
export function atOrBelow(mapIndex: MapIndex = [], column = "map_key"): Condition {
  const key = mapKey(mapIndex);
  return [`${column} >= ? AND ${column} < ?`, key, `${key}~`];
}

/** The rows whose `column` holds `text`, in any case. */
export function containing(column: string, text: string | undefined): Condition {
  const lower = text?.toLowerCase();
  // `lower()` knows only ASCII, so each other letter of the text is lowered by a `replace()`.
  const letters = [...new Set(lower?.match(/\P{ASCII}/gu))].filter((letter) => letter.toUpperCase() !== letter);
  const folded = letters.reduce((sql) => `replace(${sql}, ?, ?)`, `lower(${column})`);
  const pattern = lower === undefined ? undefined : `%${lower.replaceAll(/[%_!]/g, "!$&")}%`;
  return [`${folded} LIKE ? ESCAPE '!'`, ...letters.flatMap((letter) => [letter.toUpperCase(), letter]), pattern];
}

/** The LIMIT that tells `toPage` whether there is more. */
export function onePast({ limit = DEFAULT_LIMIT }: Paging): number {
  return Math.min(limit + 1, Number.MAX_SAFE_INTEGER);
}

/** A page of rows that were read with `onePast`. Its cursor holds the fields `key` of its last row. */
export async function toPage<Row, Item>(
  rows: readonly Row[],
  { limit = DEFAULT_LIMIT }: Paging,
  key: readonly (keyof Row)[],
  toItem: (row: Row) => Item | Promise<Item>,
): Promise<Page<Item>> {
  const last = rows.length > limit ? key.map((field) => rows[limit - 1]![field]) : null;
  const next = last && Buffer.from(JSON.stringify(last)).toString("base64url");
  return { items: await Promise.all(rows.slice(0, limit).map(async (row) => toItem(row))), next };
}

type Key<Types> = { [Index in keyof Types]?: Types[Index] extends "string" ? string : number };

/** The key that `toPage` put in a cursor; empty without one. */
export function cursorKey<Types extends ("string" | "number")[]>({ cursor }: Paging, ...types: Types): Key<Types> {
  if (cursor === undefined) return [] as Key<Types>;
  try {
    const key = JSON.parse(Buffer.from(cursor, "base64url").toString()) as unknown[];
    if (types.every((type, index) => typeof key[index] === type)) return key as Key<Types>;
  } catch {
    // Refused below.
  }
  const message = "Pass the `next` of the page before, unchanged.";
  throw new TaskflowError("invalid", `The cursor is not from this list. ${message}`, [{ field: "cursor", message }]);
}

export function isoTime(time: number): string;
export function isoTime(time: number | null | undefined): string | null;
/** A time column as an ISO string. */
export function isoTime(time: number | null | undefined): string | null {
  return time === null || time === undefined ? null : new Date(time).toISOString();
}

/** A JSON column, or null. */
export function parsed<T>(json: string | null | undefined): T | null {
  return json ? (JSON.parse(json) as T) : null;
}

/** The instance that a row is about. */
export function toInstanceRef(row: { dag_id: string; run_id: string; task_id: string; map_key: string }): InstanceRef {
  return { dagId: row.dag_id, runId: row.run_id, taskId: row.task_id, mapIndex: parseMapKey(row.map_key) };
}
