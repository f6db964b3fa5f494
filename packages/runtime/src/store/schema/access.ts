import type { Dialect } from "../database.js";

/** API tokens and the audit log. */
export function accessTables(_dialect: Dialect): string {
  return "";
}
