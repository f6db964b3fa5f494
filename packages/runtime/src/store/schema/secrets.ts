import type { Dialect } from "../database.js";

/** Variables and connections. */
export function secretTables(_dialect: Dialect): string {
  return "";
}
