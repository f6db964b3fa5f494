import { mapKey, parseMapKey } from "../graph/map-key.js";
import type { Queries, SqlValue } from "./database.js";
import type { patiently } from "./patience.js";
import type { LogId, LogPiece, LogStore } from "../logs/types.js";

const CHUNK_BYTES = 1 << 20;
/** Each number of rows is a statement of its own to prepare. */
const ROWS_PER_INSERT = 64;
const MOST_BEGUN = 1000;
const INSERT =
  "INSERT INTO log_chunks (run_id, task_id, map_key, attempt, start_offset, end_offset, content, write_id)";
const KEEP_IF_OWN = `(run_id, task_id, map_key, attempt, start_offset)
  DO UPDATE SET attempt = excluded.attempt WHERE log_chunks.write_id = excluded.write_id`;
const ONE_LOG = "run_id = ? AND task_id = ? AND map_key = ? AND attempt = ?";
const SIZE = `SELECT coalesce(max(end_offset), 0) AS size FROM log_chunks WHERE ${ONE_LOG}`;

function keyOf({ runId, taskId, mapIndex, attempt }: LogId): SqlValue[] {
  return [runId, taskId, mapKey(mapIndex), attempt];
}

/** One piece for each log, under its key as text. */
function byLog(pieces: readonly LogPiece[]): Map<string, LogPiece> {
  const logs = new Map<string, { id: LogId; parts: Uint8Array[] }>();
  for (const { id, bytes } of pieces) {
    const name = keyOf(id).join("\0");
    const log = logs.get(name) ?? { id, parts: [] };
    logs.set(name, log);
    log.parts.push(bytes);
  }
  return new Map([...logs].map(([name, { id, parts }]) => [name, { id, bytes: Buffer.concat(parts) }]));
}

/** Keeps each log as rows of consecutive bytes, for machines that share no folder. */
export class DatabaseLogStore implements LogStore {
  /** Where each writer's last piece ended. The next is tried there, which spares asking for the size. */
  private readonly ends = new WeakMap<LogId, number>();
  /** The logs that it has lately appended to. A piece for any other is first tried at 0. */
  private readonly begun = new Set<string>();

  /** @param persist Makes each query of a write, and may repeat one whose answer was lost. */
  constructor(
    private readonly db: Queries,
    private readonly persist: typeof patiently = (write) => write(),
  ) {}

  async append(id: LogId, bytes: Uint8Array): Promise<void> {
    const size = (): Promise<number> => this.persist(() => this.size(id));
    const name = keyOf(id).join("\0");
    const isNew = !this.begun.has(name);
    if (this.begun.add(name).size > MOST_BEGUN) this.begun.delete(this.begun.values().next().value!);
    for (let start = 0; start < bytes.length;) {
      const chunk = { id, bytes: bytes.subarray(start, start + CHUNK_BYTES) };
      let offset = this.ends.get(id) ?? (isNew ? 0 : await size());
      while ((await this.insert([chunk], offset)).size === 0) offset = await size();
      this.ends.set(id, offset + chunk.bytes.length);
      start += chunk.bytes.length;
    }
  }

  async appendAll(pieces: readonly LogPiece[]): Promise<void> {
    const logs = [...byLog(pieces)];
    for (let next = 0; next < logs.length; next += ROWS_PER_INSERT) {
      const batch = logs.slice(next, next + ROWS_PER_INSERT);
      const begun = await this.begin(batch.map(([, piece]) => piece));
      for (const [name, { id, bytes }] of batch) if (!begun.has(name)) await this.append(id, bytes);
    }
  }

  /** Stores in one statement the pieces that fit a row and are the first of their logs, and names those logs. */
  private async begin(pieces: LogPiece[]): Promise<Set<string>> {
    const small = pieces.filter(({ bytes }) => bytes.length > 0 && bytes.length <= CHUNK_BYTES);
    return small.length < 2 ? new Set() : this.insert(small, 0);
  }

  /** Stores each piece at this offset of its log, unless another write got there first. Names the logs that have theirs. */
  private async insert(pieces: LogPiece[], offset: number): Promise<Set<string>> {
    const writeId = Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
    let tries = 0;
    const rows = await this.persist(() => {
      // After a lost answer, only `write_id` tells the row of the earlier try from another with the same bytes.
      const onConflict = tries++ === 0 ? "DO NOTHING" : KEEP_IF_OWN;
      return this.db.all<{ run_id: string; task_id: string; map_key: string; attempt: number }>(
        `${INSERT} VALUES ${pieces.map(() => "(?, ?, ?, ?, ?, ?, ?, ?)").join()}
         ON CONFLICT ${onConflict} RETURNING run_id, task_id, map_key, attempt`,
        pieces.flatMap(({ id, bytes }) => [...keyOf(id), offset, offset + bytes.length, bytes, writeId]),
      );
    });
    return new Set(rows.map((row) => [row.run_id, row.task_id, row.map_key, row.attempt].join("\0")));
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

  async remove(id: LogId): Promise<void> {
    await this.db.run(`DELETE FROM log_chunks WHERE ${ONE_LOG}`, keyOf(id));
  }

  async removeRun(runId: string): Promise<void> {
    await this.db.run("DELETE FROM log_chunks WHERE run_id = ?", [runId]);
  }
}
