import type { Dialect } from "../database.js";

/** Tags and expiry for tokens, sessions, the history of deploys, and who answered each approval. */
export function teamTables({ key, serial, clustered }: Dialect): string {
  return `
    ALTER TABLE tokens ADD COLUMN tags TEXT;
    ALTER TABLE tokens ADD COLUMN expires_at DOUBLE PRECISION;
    UPDATE tokens SET role = 'viewer' WHERE role = 'read';
    CREATE TABLE sessions (
      hash ${key} PRIMARY KEY, name TEXT NOT NULL, issuer TEXT NOT NULL, group_names TEXT NOT NULL,
      expires_at DOUBLE PRECISION NOT NULL
    );
    CREATE TABLE deploys (
      id ${serial}, build ${key} NOT NULL, kind TEXT NOT NULL, author TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL
    );
    CREATE TABLE answers (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, attempt INTEGER NOT NULL,
      author TEXT NOT NULL, approved INTEGER NOT NULL, created_at DOUBLE PRECISION NOT NULL,
      PRIMARY KEY (run_id, task_id, map_key)
    ) ${clustered};`;
}
