import { mapKey, parseMapKey } from "../core/map-key.js";
import type { Queries, SqlValue } from "../store/database.js";
import type { LogId, LogStore } from "./types.js";

const CHUNK_BYTES = 1 << 20;
const ONE_LOG = "run_id = ? AND task_id = ? AND map_key = ? AND attempt = ?";
const SIZE = `SELECT coalesce(max(end_offset), 0) AS size FROM log_chunks WHERE ${ONE_LOG}`;

function keyOf({ runId, taskId, mapIndex, attempt }: LogId): SqlValue[] {
  return [runId, taskId, mapKey(mapIndex), attempt];
}

/** Keeps each log as rows of consecutive bytes, for machines that share no folder. */
export class DatabaseLogStore implements LogStore {
  constructor(private readonly db: Queries) {}

  async append(id: LogId, bytes: Uint8Array): Promise<void> {
    const sql = `INSERT INTO log_chunks (run_id, task_id, map_key, attempt, start_offset, end_offset, content)
                 SELECT ?, ?, ?, ?, size, size + ?, ? FROM (${SIZE}) AS log WHERE true ON CONFLICT DO NOTHING`;
    for (let start = 0; start < bytes.length;) {
      const chunk = bytes.subarray(start, start + CHUNK_BYTES);
      // Nothing is inserted if another process appended at the same offset first.
      if (await this.db.run(sql, [...keyOf(id), chunk.length, chunk, ...keyOf(id)])) start += chunk.length;
    }
  }

  async size(id: LogId): Promise<number> {
    return (await this.db.get<{ size: number }>(SIZE, keyOf(id)))!.size;
  }

  async read(id: LogId, start: number, end: number): Promise<Uint8Array> {
    const chunks = await this.db.all<{ start_offset: number; content: Uint8Array }>(
      `SELECT start_offset, content FROM log_chunks
       WHERE ${ONE_LOG} AND end_offset > ? AND end_offset < ? AND start_offset < ? ORDER BY end_offset`,
      [...keyOf(id), start, end + CHUNK_BYTES, end],
    );
    const first = chunks[0]?.start_offset ?? start;
    return Buffer.concat(chunks.map(({ content }) => content)).subarray(start - first, end - first);
  }

  async list(runId: string, taskId: string): Promise<LogId[]> {
    const sql =
      "SELECT DISTINCT map_key, attempt FROM log_chunks WHERE run_id = ? AND task_id = ? ORDER BY map_key, attempt";
    const logs = await this.db.all<{ map_key: string; attempt: number }>(sql, [runId, taskId]);
    return logs.map(({ map_key, attempt }) => ({ runId, taskId, mapIndex: parseMapKey(map_key), attempt }));
  }

  async removeRun(runId: string): Promise<void> {
    await this.db.run("DELETE FROM log_chunks WHERE run_id = ?", [runId]);
  }
}
