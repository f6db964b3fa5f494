/** Reads a PostgreSQL store as it is at one moment, on a connection of its own that takes no writer's lock. */
import { appendFile, mkdir } from "node:fs/promises";
import path from "node:path";
import { parseMapKey } from "../graph/map-key.js";
import { FileLogStore } from "../logs/files.js";
import { copiedTables, describeTable, pageRows, type Row } from "./copy.js";
import type { Database } from "./database.js";
import { connectClient, disconnect } from "./postgres-client.js";

interface LogChunk {
  run_id: string;
  task_id: string;
  map_key: string;
  attempt: number;
  content: Uint8Array;
}

/** Fills a new SQLite store, whose logs and blobs are files in `folder`. */
export async function copySnapshot(url: string, copy: Database, folder: string): Promise<void> {
  const client = await connectClient(url);

  async function* pages<Found>(table: string, order = ""): AsyncGenerator<Found[]> {
    await client.query(`DECLARE page NO SCROLL CURSOR FOR SELECT * FROM ${table} ${order}`);
    for (;;) {
      const { rows } = await client.query(`FETCH ${pageRows(table)} FROM page`);
      if (rows.length === 0) break;
      yield rows as Found[];
    }
    await client.query("CLOSE page");
  }

  try {
    await client.query(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
      SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0`);
    for (const name of await copiedTables(copy)) {
      if (name === "log_chunks" || name === "blob_parts") continue;
      const table = await describeTable(copy, name);
      await copy.transaction(async (tx) => {
        await tx.run(`DELETE FROM ${name}`);
        for await (const rows of pages<Row>(name)) await tx.upsert(table, rows);
      });
    }
    const logs = new FileLogStore(path.join(folder, "logs"));
    for await (const rows of pages<LogChunk>("log_chunks", "ORDER BY run_id, task_id, map_key, attempt, end_offset")) {
      for (const { run_id: runId, task_id: taskId, map_key, attempt, content } of rows)
        await logs.append({ runId, taskId, mapIndex: parseMapKey(map_key), attempt }, content);
    }
    for await (const rows of pages<{ key: string; content: Uint8Array }>("blob_parts", "ORDER BY key, part")) {
      for (const { key, content } of rows) {
        const file = path.join(folder, "blobs", key);
        await mkdir(path.dirname(file), { recursive: true });
        await appendFile(file, content);
      }
    }
  } finally {
    await disconnect(client);
  }
}
