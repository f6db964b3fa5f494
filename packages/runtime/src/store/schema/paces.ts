import type { Dialect } from "../database.js";

/** The turns of each destination of notifiers, which all schedulers share. `../paces.ts` explains the columns. */
export function paceTable({ key, clustered }: Dialect): string {
  return `CREATE TABLE paces (
    destination ${key} PRIMARY KEY, next_turn DOUBLE PRECISION NOT NULL, paused_until DOUBLE PRECISION NOT NULL
  ) ${clustered};`;
}
