import type { Dialect } from "../database.js";

/** Remote workers, their jobs, and the logs and blobs that they send. */
export function clusterTables(_dialect: Dialect): string {
  return "";
}
