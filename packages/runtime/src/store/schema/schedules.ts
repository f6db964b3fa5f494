import type { Dialect } from "../database.js";

/** Each DAG's place in its schedule, and backfills. */
export function scheduleTables(_dialect: Dialect): string {
  return "";
}
