import type { Dialect } from "../database.js";

/** Remote workers, their jobs (see `../jobs.ts`), and the logs and blobs of a store that machines share. */
export function clusterTables({ key, bytes, clustered }: Dialect): string {
  return `
    INSERT INTO settings (name, value) VALUES ('store_id', '${crypto.randomUUID().slice(0, 8)}');
    CREATE TABLE workers (
      id ${key} PRIMARY KEY REFERENCES owners ON DELETE CASCADE, name TEXT NOT NULL, queues TEXT NOT NULL,
      concurrency INTEGER NOT NULL, draining INTEGER NOT NULL
    );
    CREATE TABLE jobs (
      id ${key} PRIMARY KEY, owner ${key} NOT NULL, queue TEXT NOT NULL, job TEXT NOT NULL, worker ${key},
      claimed_at DOUBLE PRECISION, aborts TEXT, report TEXT, done INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE log_chunks (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, attempt INTEGER NOT NULL,
      end_offset BIGINT NOT NULL, start_offset BIGINT NOT NULL, content ${bytes} NOT NULL,
      PRIMARY KEY (run_id, task_id, map_key, attempt, end_offset),
      CONSTRAINT one_chunk_per_offset UNIQUE (run_id, task_id, map_key, attempt, start_offset)
    ) ${clustered};
    CREATE TABLE blob_parts (
      key ${key} NOT NULL, part INTEGER NOT NULL, run_id ${key} NOT NULL, content ${bytes} NOT NULL,
      PRIMARY KEY (key, part)
    ) ${clustered};
    CREATE INDEX blob_parts_by_run ON blob_parts (run_id);
  `;
}
