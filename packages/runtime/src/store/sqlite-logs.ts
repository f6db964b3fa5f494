/**
 * The logs of a SQLite store. A short log is a row of `short_logs`, and one that outgrows its row moves to a file, whole.
 * The file is written before the row is deleted, so a reader looks at the row first, and prefers the file if it has bytes.
 */
import path from "node:path";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import { FileLogStore } from "../logs/files.js";
import { inOrder } from "../logs/order.js";
import type { LogId, LogStore } from "../logs/types.js";
import type { Carrier, Database, Queries, SqlValue } from "./database.js";

const LONGEST_ROW = 8 << 10;
/** Rows wait this long for a commit that is made anyway, in milliseconds. Then they get one that is not synced. */
const LONGEST_WAIT = 2;
const RETRY_DELAY = 250;
/** While more logs than this wait for a commit, `append` waits too. */
const MOST_WAITING = 2000;
const NOTHING = new Uint8Array();

const ONE_LOG = "run_id = ? AND task_id = ? AND map_key = ? AND attempt = ?";
const READ = `SELECT content FROM short_logs WHERE ${ONE_LOG}`;
const WRITE = "INSERT OR REPLACE INTO short_logs (run_id, task_id, map_key, attempt, content) VALUES (?, ?, ?, ?, ?)";
const LAST_KEY = "SELECT max(map_key) AS key FROM short_logs WHERE run_id = ? AND task_id = ?";
const DELETE = `DELETE FROM short_logs WHERE ${ONE_LOG}`;

type Row = { content: Uint8Array };

/** The logs of a task: whether any has a file, and the highest map key of those that have rows. */
interface Stored {
  hasFiles: boolean;
  lastKey: string | null;
}

function keyOf({ runId, taskId, mapIndex, attempt }: LogId): [string, string, string, number] {
  return [runId, taskId, mapKey(mapIndex), attempt];
}

/** Reads and removes logs, also inside a transaction. */
export class SqliteLogs {
  protected readonly files: FileLogStore;

  constructor(
    private readonly queries: Queries,
    home: string,
  ) {
    this.files = new FileLogStore(path.join(home, "logs"));
  }

  async size(id: LogId): Promise<number> {
    const row = await this.queries.get<Row>(READ, keyOf(id));
    return this.files.sizeNow(id) || (row?.content.length ?? 0);
  }

  async read(id: LogId, start: number, end: number): Promise<Uint8Array> {
    const row = await this.queries.get<Row>(READ, keyOf(id));
    return this.files.sizeNow(id) > 0 ? this.files.read(id, start, end) : (row?.content ?? NOTHING).slice(start, end);
  }

  async list(runId: string, taskId: string): Promise<LogId[]> {
    const sql = "SELECT map_key, attempt FROM short_logs WHERE run_id = ? AND task_id = ?";
    const rows = await this.queries.all<{ map_key: string; attempt: number }>(sql, [runId, taskId]);
    const short = rows.map(({ map_key, attempt }) => ({ runId, taskId, mapIndex: parseMapKey(map_key), attempt }));
    return inOrder([...short, ...(await this.files.list(runId, taskId))]);
  }

  async remove(id: LogId): Promise<void> {
    await this.queries.run(DELETE, keyOf(id));
    await this.files.remove(id);
  }

  /** Removes the files. `deleteMarked` deletes the rows, with all others of the run. */
  removeRun(runId: string): Promise<void> {
    return this.files.removeRun(runId);
  }
}

/** `SqliteLogs` that can append. A row is written by this process's next commit, so no later than the result of its attempt. */
export class SqliteLogStore extends SqliteLogs implements LogStore {
  /** The rows for the next commit, by their keys as text. One with no content is to be deleted. */
  readonly #waiting = new Map<string, { key: SqlValue[] } & Row>();
  /** What each task had when it was first looked up since the last commit. This spares most items a lookup of their own. */
  readonly #stored = new Map<string, Stored>();
  readonly #carrier: Carrier;
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database, home: string) {
    super(db, home);
    this.#carrier = db.carry!({ write: () => this.#write(), committed: () => this.#forget() });
  }

  /** It reads and changes the log with no `await` between, so that appends to one log cannot overtake each other. */
  async append(id: LogId, bytes: Uint8Array): Promise<void> {
    if (this.#waiting.size >= MOST_WAITING) await this.#carrier.commit();
    if (bytes.length === 0) return;
    const stored = this.#storedOf(id);
    if (stored.hasFiles && this.files.sizeNow(id) > 0) return this.files.appendNow(id, bytes);
    const key = keyOf(id);
    const name = key.join("\0");
    const mayHaveRow = stored.lastKey !== null && key[2] <= stored.lastKey;
    const earlier = this.#waiting.get(name) ?? (mayHaveRow ? this.#carrier.get<Row>(READ, key) : undefined);
    const content = Buffer.concat([earlier?.content ?? NOTHING, bytes]);
    const isLong = content.length > LONGEST_ROW;
    stored.hasFiles ||= isLong;
    if (isLong) this.files.appendNow(id, content);
    if (isLong && !earlier) return;
    this.#waiting.set(name, { key, content: isLong ? NOTHING : content });
    this.#timer ??= setTimeout(() => void this.flush(), LONGEST_WAIT);
  }

  /** Commits the rows that wait. If that fails, as on a full disk, they go on waiting, but do not keep the process alive. */
  async flush(): Promise<void> {
    if (this.#waiting.size === 0) return;
    await this.#carrier.commit().catch(() => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => void this.flush(), RETRY_DELAY).unref();
    });
  }

  #storedOf({ runId, taskId }: LogId): Stored {
    const name = `${runId}\0${taskId}`;
    const stored = this.#stored.get(name) ?? {
      hasFiles: this.files.hasFolder(runId, taskId),
      lastKey: this.#carrier.get<{ key: string | null }>(LAST_KEY, [runId, taskId])!.key,
    };
    this.#stored.set(name, stored);
    return stored;
  }

  #write(): void {
    for (const { key, content } of this.#waiting.values()) {
      if (content.length > 0) this.#carrier.run(WRITE, [...key, content]);
      else this.#carrier.run(DELETE, key);
    }
  }

  #forget(): void {
    if (this.#stored.size > 0) this.#stored.clear();
    if (this.#waiting.size === 0) return;
    this.#waiting.clear();
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
