import type { Database } from "./database.js";

/** A live `taskflow worker`. */
export interface WorkerInfo {
  id: string;
  name: string;
  host: string;
  pid: number;
  queues: string[];
  concurrency: number;
  /** How many of its lanes are in use. */
  running: number;
  /** It finishes its tasks and takes no more. */
  draining: boolean;
  startedAt: string;
}

type Row = Omit<WorkerInfo, "queues" | "draining" | "startedAt"> & {
  queues: string;
  draining: number;
  started_at: number;
};

/** The workers whose lease holds, by name. */
export async function listWorkers(db: Database): Promise<WorkerInfo[]> {
  const rows = await db.all<Row>(
    `SELECT workers.id, name, host, pid, queues, concurrency, draining, started_at,
       (SELECT count(*) FROM jobs WHERE worker = workers.id AND done = 0) AS running
     FROM workers JOIN owners ON owners.id = workers.id WHERE expires_at >= ${db.dialect.now} ORDER BY name, workers.id`,
  );
  return rows.map(({ started_at, ...row }) => ({
    ...row,
    queues: JSON.parse(row.queues) as string[],
    draining: row.draining === 1,
    startedAt: new Date(started_at).toISOString(),
  }));
}

export async function registerWorker(
  db: Database,
  id: string,
  settings: Pick<WorkerInfo, "name" | "concurrency"> & { queues: readonly string[] },
): Promise<void> {
  const sql =
    "INSERT INTO workers (id, name, queues, concurrency, draining) VALUES (?, ?, ?, ?, 0) ON CONFLICT DO NOTHING";
  await db.run(sql, [id, settings.name, JSON.stringify(settings.queues), settings.concurrency]);
}

/** As the only writer, it waits for the commits that are under way. So once it resolves, the worker is handed no job. */
export function markDraining(db: Database, id: string): Promise<void> {
  return db.transaction(async (tx) => tx.send("UPDATE workers SET draining = 1 WHERE id = ?", [id]));
}
