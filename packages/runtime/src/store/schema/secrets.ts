import type { Dialect } from "../database.js";

/** Variables and connections. `sealed` is encrypted with the key that `key_id` names. */
export function secretTables({ key, bytes, clustered }: Dialect): string {
  return `
    CREATE TABLE secrets (
      kind ${key} NOT NULL, name ${key} NOT NULL, key_id ${key} NOT NULL, sealed ${bytes} NOT NULL,
      updated_at DOUBLE PRECISION NOT NULL, PRIMARY KEY (kind, name)
    ) ${clustered};`;
}
