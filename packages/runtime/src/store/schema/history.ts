import type { Dialect } from "../database.js";

/** What running the past again needs: more about runs and backfills, the former ids of DAGs, and reruns. */
export function historyTables({ key, clustered }: Dialect): string {
  return `
    ALTER TABLE runs ADD COLUMN latest_until DOUBLE PRECISION;
    ALTER TABLE runs ADD COLUMN given_params TEXT;
    DROP INDEX runs_by_date;
    CREATE INDEX runs_by_date ON runs (dag_id, logical_date, run_id);
    ALTER TABLE backfills ADD COLUMN rerun INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE backfills ADD COLUMN idempotency_key ${key};
    CREATE TABLE former_dags (former_id ${key} PRIMARY KEY, dag_id ${key} NOT NULL) ${clustered};
    CREATE TABLE reruns (
      id ${key} PRIMARY KEY, dag_id ${key} NOT NULL, from_date DOUBLE PRECISION NOT NULL,
      to_date DOUBLE PRECISION NOT NULL, choice TEXT NOT NULL, concurrency INTEGER NOT NULL,
      cancelled INTEGER NOT NULL DEFAULT 0, created_at DOUBLE PRECISION NOT NULL
    ) ${clustered};
    CREATE TABLE rerun_runs (
      rerun_id ${key} NOT NULL, run_id ${key} NOT NULL, logical_date DOUBLE PRECISION NOT NULL, stage TEXT NOT NULL,
      error TEXT, PRIMARY KEY (rerun_id, run_id)
    ) ${clustered};
    CREATE INDEX rerun_runs_by_stage ON rerun_runs (stage, rerun_id, logical_date);
    CREATE INDEX rerun_runs_by_run ON rerun_runs (run_id);`;
}
