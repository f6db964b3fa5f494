import type { Dialect } from "../database.js";

/** API tokens and the audit log. */
export function accessTables({ key, serial }: Dialect): string {
  return `
    CREATE TABLE tokens (
      name ${key} PRIMARY KEY, hash ${key} NOT NULL UNIQUE, role TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL
    );
    CREATE TABLE audit (
      id ${serial}, created_at DOUBLE PRECISION NOT NULL, token TEXT NOT NULL, action TEXT NOT NULL,
      target TEXT NOT NULL, detail TEXT NOT NULL
    );
  `;
}
