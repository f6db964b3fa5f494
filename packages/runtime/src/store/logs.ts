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

/** A write that must not come before some output is stored. It is safe to repeat, and does nothing unless `condition` holds. */
export interface Follower {
  sql(condition: string): string;
  params: readonly SqlValue[];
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
    const name = keyOf(id).join("\0");
    if (this.begun.has(name) && !this.ends.has(id)) await this.findEnd(id);
    if (this.begun.add(name).size > MOST_BEGUN) this.begun.delete(this.begun.values().next().value!);
    for (let start = 0; start < bytes.length;) {
      const stored = await this.insert([{ id, bytes: bytes.subarray(start, start + CHUNK_BYTES) }]);
      if (stored.size > 0) start += CHUNK_BYTES;
    }
  }

  /** `follower` runs once they are stored: in the same statement, if each fits a row and is where its log ends. */
  async appendAll(pieces: readonly LogPiece[], follower?: Follower): Promise<void> {
    const logs = [...byLog(pieces)];
    for (let next = 0; next < logs.length; next += ROWS_PER_INSERT) {
      const batch = logs.slice(next, next + ROWS_PER_INSERT);
      const small = batch.flatMap(([, piece]) =>
        piece.bytes.length > 0 && piece.bytes.length <= CHUNK_BYTES ? piece : [],
      );
      const isRest = next + small.length === logs.length;
      const stored = small.length > 0 ? await this.insert(small, isRest ? follower : undefined) : new Set();
      if (next + stored.size === logs.length) return;
      for (const [name, { id, bytes }] of batch) if (!stored.has(name)) await this.append(id, bytes);
    }
    if (follower) await this.persist(() => this.db.run(follower.sql("TRUE"), follower.params));
  }

  /** Stores each piece at its writer's `ends`, or at 0, unless another write got there first. Names the logs that have theirs. */
  private async insert(pieces: LogPiece[], follower?: Follower): Promise<Set<string>> {
    const offsets = pieces.map(({ id }) => this.ends.get(id) ?? 0);
    const writeId = Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
    let tries = 0;
    const rows = await this.persist(() => {
      // After a lost answer, only `write_id` tells the row of the earlier try from another with the same bytes.
      const onConflict = tries++ === 0 ? "DO NOTHING" : KEEP_IF_OWN;
      const sql = `${INSERT} VALUES ${pieces.map(() => "(?, ?, ?, ?, ?, ?, ?, ?)").join()}
        ON CONFLICT ${onConflict} RETURNING run_id, task_id, map_key, attempt`;
      const followed = follower?.sql(`(SELECT count(*) FROM stored) = ${pieces.length}`);
      return this.db.all<{ run_id: string; task_id: string; map_key: string; attempt: number }>(
        followed ? `WITH stored AS (${sql}), followed AS (${followed}) SELECT * FROM stored` : sql,
        [
          ...pieces.flatMap(({ id, bytes }, at) => [
            ...keyOf(id),
            offsets[at]!,
            offsets[at]! + bytes.length,
            bytes,
            writeId,
          ]),
          ...(follower?.params ?? []),
        ],
      );
    });
    const stored = new Set(rows.map((row) => [row.run_id, row.task_id, row.map_key, row.attempt].join("\0")));
    for (const [at, { id, bytes }] of pieces.entries())
      if (stored.has(keyOf(id).join("\0"))) this.ends.set(id, offsets[at]! + bytes.length);
      else await this.findEnd(id);
    return stored;
  }

  private async findEnd(id: LogId): Promise<void> {
    this.ends.set(id, await this.persist(() => this.size(id)));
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
