/**
 * The entries of `cache`. An entry holds no value: it points to the attempt that computed one, and counts only while that
 * attempt is its instance's success. So a clear, a mark or the removal of a run ends it without touching this table.
 */
import { mapKey, parseMapKey } from "../graph/map-key.js";
import type { StoredValue } from "../graph/types.js";
import type { AttemptId, Notes } from "../runners/types.js";
import type { Database, Queries, SqlValue } from "./database.js";
import type { InstanceRow, Progress } from "./rows.js";
import { type SharedCommits, sharedCommits } from "./shared-commits.js";

/** What is known before a task runs. Each part is a keyed hash. */
export interface CacheKey {
  /** Of the ids of the DAG and the task. */
  task: string;
  code: string;
  args: string;
}

export interface CacheEntry {
  /** A keyed hash of `reads`. */
  digest: string;
  /** As JSON, each thing that the attempt read, with a keyed hash of its value. */
  reads: string;
  startedAt: number;
  /** How many XCom keys the attempt pushed. */
  pushes: number;
}

/** What the attempt behind an entry left in its run. */
export interface CachedResult {
  source: AttemptId;
  startedAt: number;
  value: StoredValue | null;
  stops: boolean | undefined;
  xcoms: [key: string, value: StoredValue][];
  notes: Notes;
}

export interface CacheSearch {
  /** Whether the attempt must compute its result, because it is not the first or its run `bypassesCache`. */
  isBypassed: boolean;
  /** The `reads` of the latest entries that have the key, newest first. */
  reads: string[];
  /** With no such entry, the first part of the key that no entry has. */
  lacks?: keyof CacheKey;
}

export interface CacheStore {
  searchCache(attempt: AttemptId, key: CacheKey): Promise<CacheSearch>;
  /** Gives null to an attempt that `isBypassed`, and "replaced" if the entry's attempt is not its instance's success. */
  readCache(attempt: AttemptId, key: CacheKey, digest: string): Promise<CachedResult | "replaced" | null>;
  /** Keeps an entry of the same digest if its attempt started later. */
  saveCache(attempt: AttemptId, key: CacheKey, entry: CacheEntry): Promise<void>;
  dropCache(key: CacheKey, digest: string): Promise<void>;
}

/** The entries of one key mostly read the same things, so this many show every variation that is in use. */
const LATEST = 20;
const OF_KEY = "task = ? AND code = ? AND args = ?";
const partsOf = ({ task, code, args }: CacheKey): SqlValue[] => [task, code, args];

const CLEARED = "SELECT 1 FROM cache_bypasses WHERE cache_bypasses.run_id = ?";
const READ = `SELECT entry.run_id, entry.task_id, entry.map_key, entry.attempt, entry.started_at, pushes,
    source.state, source.value, source.progress, source.notes, xcoms.key AS pushed_key, xcoms.value AS pushed
  FROM cache_entries entry
  JOIN runs ON runs.run_id = entry.run_id
  LEFT JOIN instances source ON source.run_id = entry.run_id AND source.task_id = entry.task_id
    AND source.map_key = entry.map_key AND source.attempt = entry.attempt AND source.reason IS NULL AND source.stale IS NULL
  LEFT JOIN xcoms ON xcoms.run_id = entry.run_id AND xcoms.task_id = entry.task_id AND xcoms.map_key = entry.map_key
  WHERE ${OF_KEY} AND digest = ? AND NOT EXISTS (${CLEARED})`;
type ReadRow = InstanceRow & { pushes: number; pushed_key: string | null; pushed: StoredValue };

const SAVE = `INSERT INTO cache_entries (task, code, args, digest, run_id, task_id, map_key, attempt, started_at, pushes, reads)
  SELECT ?, ?, ?, ?, run_id, task_id, map_key, attempt, ?, ?, ? FROM instances
  WHERE run_id = ? AND task_id = ? AND map_key = ? AND attempt = ? AND state = 'running'
  ON CONFLICT (task, code, args, digest) DO UPDATE SET run_id = excluded.run_id, task_id = excluded.task_id,
    map_key = excluded.map_key, attempt = excluded.attempt, started_at = excluded.started_at, pushes = excluded.pushes
  WHERE excluded.started_at >= cache_entries.started_at`;

/** Whether no task of the run takes from the cache. */
export async function bypassesCache(db: Queries, runId: string): Promise<boolean> {
  return (await db.get(CLEARED, [runId])) !== undefined;
}

export function cacheStore(db: Database, write: SharedCommits = sharedCommits(db)): CacheStore {
  const has = (where: string, params: SqlValue[]): Promise<unknown> =>
    db.get(`SELECT 1 FROM cache_entries WHERE ${where} LIMIT 1`, params);
  return {
    async searchCache({ runId, attempt }, key) {
      const sql = `SELECT reads FROM cache_entries WHERE ${OF_KEY} ORDER BY started_at DESC LIMIT ${LATEST}`;
      const [rows, wasCleared] = await Promise.all([db.all<CacheEntry>(sql, partsOf(key)), bypassesCache(db, runId)]);
      const search = { isBypassed: attempt > 1 || wasCleared, reads: rows.map(({ reads }) => reads) };
      if (rows.length > 0) return search;
      if (await has("task = ? AND code = ?", [key.task, key.code])) return { ...search, lacks: "args" };
      return { ...search, lacks: (await has("task = ?", [key.task])) ? "code" : "task" };
    },

    async readCache({ runId, attempt }, key, digest) {
      const rows = attempt > 1 ? [] : await db.all<ReadRow>(READ, [...partsOf(key), digest, runId]);
      const [row] = rows;
      if (!row) return null;
      const xcoms = rows.flatMap(({ pushed_key, pushed }): CachedResult["xcoms"] =>
        pushed_key === null ? [] : [[pushed_key, pushed]],
      );
      // Further keys come from a sensor's earlier checks, whose reads the entry does not list.
      if (row.state !== "success" || xcoms.length !== row.pushes) return "replaced";
      return {
        source: { runId: row.run_id, taskId: row.task_id, mapIndex: parseMapKey(row.map_key), attempt: row.attempt },
        startedAt: row.started_at!,
        value: row.value,
        stops: (JSON.parse(row.progress ?? "{}") as Progress).stops,
        xcoms,
        notes: JSON.parse(row.notes ?? "{}") as Notes,
      };
    },

    async saveCache({ runId, taskId, mapIndex, attempt }, key, { digest, startedAt, pushes, reads }) {
      const params = [...partsOf(key), digest, startedAt, pushes, reads, runId, taskId, mapKey(mapIndex), attempt];
      await write((tx) => tx.run(SAVE, params));
    },

    async dropCache(key, digest) {
      await write((tx) =>
        tx.run(`DELETE FROM cache_entries WHERE ${OF_KEY} AND digest = ?`, [...partsOf(key), digest]),
      );
    },
  };
}
