import { RUN_STATES, TASK_STATES } from "@taskflow/sdk/states";
import type { Dialect } from "../database.js";

// SQLite builds a temporary index for a long IN list each time that it checks one.
const oneOf = (states: readonly string[]): string => states.map((state) => `state = '${state}'`).join(" OR ");

/** Builds, runs and all that the scheduler writes. `../rows.ts` explains the columns. */
export function runTables({ key, bytes, serial, clustered }: Dialect): string {
  const attemptColumns = `
    run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL,
    state TEXT NOT NULL, attempt INTEGER NOT NULL, pool TEXT, slots INTEGER,
    queued_at DOUBLE PRECISION, started_at DOUBLE PRECISION, ended_at DOUBLE PRECISION,
    error TEXT, reason TEXT, notes TEXT`;
  return `
    CREATE TABLE builds (hash ${key} PRIMARY KEY, manifest TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL);
    CREATE TABLE build_files (
      hash ${key} NOT NULL, path ${key} NOT NULL, content ${bytes} NOT NULL, PRIMARY KEY (hash, path)
    );
    CREATE TABLE settings (name ${key} PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE pools (
      name ${key} PRIMARY KEY, slots INTEGER NOT NULL CONSTRAINT pool_size CHECK (slots >= 0), description TEXT,
      declared TEXT
    );
    CREATE TABLE owners (
      id ${key} PRIMARY KEY, kind TEXT NOT NULL, host TEXT NOT NULL, pid INTEGER NOT NULL,
      started_at DOUBLE PRECISION NOT NULL, expires_at DOUBLE PRECISION
    );
    CREATE TABLE claims (
      owner ${key} NOT NULL, resource ${key} NOT NULL, held INTEGER NOT NULL, wanted INTEGER NOT NULL,
      wanted_priority DOUBLE PRECISION NOT NULL, wanted_since DOUBLE PRECISION NOT NULL, PRIMARY KEY (owner, resource)
    ) ${clustered};
    CREATE TABLE runs (
      run_id ${key} PRIMARY KEY, dag_id ${key} NOT NULL, build ${key} NOT NULL,
      state TEXT NOT NULL CONSTRAINT run_state CHECK (${oneOf(RUN_STATES)}),
      kind TEXT NOT NULL, logical_date DOUBLE PRECISION NOT NULL, interval_start DOUBLE PRECISION NOT NULL,
      is_latest INTEGER NOT NULL, params TEXT NOT NULL, result TEXT, error TEXT, idempotency_key ${key},
      backfill_id ${key}, owner ${key}, stopping TEXT,
      created_at DOUBLE PRECISION NOT NULL, started_at DOUBLE PRECISION, ended_at DOUBLE PRECISION,
      deadline DOUBLE PRECISION, slas_from DOUBLE PRECISION, changed_at DOUBLE PRECISION NOT NULL
    ) ${clustered};
    CREATE INDEX runs_by_dag ON runs (dag_id, run_id);
    CREATE INDEX runs_by_date ON runs (dag_id, logical_date);
    CREATE INDEX runs_by_change ON runs (changed_at);
    CREATE INDEX runs_unfinished ON runs (dag_id, state, logical_date) WHERE ended_at IS NULL;
    CREATE UNIQUE INDEX runs_by_key ON runs (dag_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
    CREATE TABLE instances (
      ${attemptColumns}, value TEXT, progress TEXT,
      PRIMARY KEY (run_id, task_id, map_key),
      CONSTRAINT instance_state CHECK (${oneOf(TASK_STATES)})
    ) ${clustered};
    CREATE TABLE attempts (${attemptColumns}, PRIMARY KEY (run_id, task_id, map_key, attempt)) ${clustered};
    CREATE TABLE expansions (
      run_id ${key} NOT NULL, id ${key} NOT NULL, map_key ${key} NOT NULL, length INTEGER NOT NULL,
      PRIMARY KEY (run_id, id, map_key)
    ) ${clustered};
    CREATE TABLE waits (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (run_id, task_id)
    ) ${clustered};
    CREATE TABLE xcoms (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, key ${key} NOT NULL,
      value TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL, PRIMARY KEY (run_id, task_id, map_key, key)
    ) ${clustered};
    CREATE TABLE outbox (
      run_id ${key} NOT NULL, seq INTEGER NOT NULL, task_id ${key}, map_key ${key}, receiver TEXT NOT NULL,
      event TEXT NOT NULL, state TEXT NOT NULL, tries INTEGER NOT NULL, done TEXT NOT NULL, error TEXT,
      created_at DOUBLE PRECISION NOT NULL, PRIMARY KEY (run_id, seq)
    ) ${clustered};
    CREATE TABLE commands (id ${serial}, run_id ${key} NOT NULL, command TEXT NOT NULL, reply TEXT);
    CREATE TABLE sla_misses (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, dag_id ${key} NOT NULL, deadline DOUBLE PRECISION NOT NULL,
      state TEXT NOT NULL, PRIMARY KEY (run_id, task_id)
    ) ${clustered};
    CREATE INDEX sla_misses_by_deadline ON sla_misses (deadline);
    CREATE TABLE run_links (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, other_run_id ${key} NOT NULL,
      kind TEXT NOT NULL, PRIMARY KEY (run_id, task_id, map_key, other_run_id)
    ) ${clustered};
    CREATE INDEX run_links_by_other ON run_links (other_run_id);
    CREATE TABLE asset_events (
      id ${serial}, uri ${key} NOT NULL, dag_id ${key} NOT NULL, run_id ${key} NOT NULL, task_id ${key} NOT NULL,
      map_key ${key} NOT NULL, created_at DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX asset_events_by_uri ON asset_events (uri, id);
    CREATE UNIQUE INDEX asset_events_once ON asset_events (run_id, task_id, map_key, uri, created_at);
    CREATE INDEX runs_by_owner ON runs (owner) WHERE owner IS NOT NULL;
  `;
}
