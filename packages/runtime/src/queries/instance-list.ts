/** All of a run's rows in brief, for whoever needs every one. A row costs about a tenth of what it does whole. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { MapIndex, TaskState } from "@taskflow/sdk/states";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import type { InstanceId, Reason, StoredValue } from "../graph/types.js";
import type { Progress } from "../scheduler/live-run.js";
import type { Queries } from "../store/database.js";
import type { InstanceRow } from "../store/rows.js";

const ROWS_PER_PAGE = 2000;
/** Sorts after every map key. */
const LAST_KEY = "~";

/** What a row shares with most of its neighbours. */
interface Brief {
  state: TaskState;
  attempt: number;
  reason: Reason | undefined;
  stops: boolean | undefined;
}

export interface Listed extends InstanceId, Brief {
  key: string;
  /** Among its task's rows, or -1 if it has none. */
  position: number;
  value: StoredValue | undefined;
}

/** One task's rows, in the order of their keys. */
interface Rows {
  keys: string[];
  briefs: Brief[];
  values: (StoredValue | undefined)[];
  /** Set if rows were passed over: all at or below this index were not. */
  only?: MapIndex | null;
}

export interface ListOptions {
  /** Whether a task's results are wanted. Default: none are. */
  values?: (taskId: string) => boolean;
  /** The rows of a task that are wanted, or null for none. Those of a small task are all read anyway. Default: all. */
  scope?: (taskId: string) => MapIndex | null;
}

const PENDING = briefOf("pending", 0, "", "");

/**
 * A page as one text with a line for each row, since the drivers take longer to hand a cell over than the database to
 * find it. Only an `xcomBackend`'s handle can hold a line break, which is then followed by a tab.
 */
function pageSql(values: boolean): string {
  const value = values ? "replace(coalesce(value, ''), '\n', '\n\t')" : "''";
  return `SELECT string_agg(line, '\n') AS text FROM (
    SELECT concat_ws('\t', task_id, state, attempt, coalesce(reason, ''), coalesce(progress, ''), map_key, ${value}) AS line
    FROM instances WHERE run_id = ? AND (task_id, map_key) >= (?, ?) ORDER BY task_id, map_key LIMIT ${ROWS_PER_PAGE}
  ) page`;
}

export class InstanceList {
  readonly #tasks = new Map<string, Rows>();
  /** Whether an answer may have lacked rows that were outside the `scope`. */
  fellShort = false;

  /** Lets the event loop turn between pages, so it gives one moment's rows only if nobody changes them. */
  static async read(db: Queries, runId: string, { values, scope }: ListOptions = {}): Promise<InstanceList> {
    const list = new InstanceList();
    const sql = pageSql(values !== undefined);
    for (let taskId = "", from = ""; ; await nextTurn()) {
      const { text } = (await db.get<{ text: string | null }>(sql, [runId, taskId, from]))!;
      const page = list.#append(text ?? "", values);
      if (page.count < ROWS_PER_PAGE) return list;
      const rows = list.#tasks.get((taskId = page.lastTask))!;
      const last = rows.keys.at(-1)!;
      if (scope && rows.keys.length >= ROWS_PER_PAGE) rows.only = scope(taskId);
      from = rows.only === undefined ? `${last} ` : nextKey(rows.only, last);
    }
  }

  #append(text: string, wantsValues: ListOptions["values"]): { count: number; lastTask: string } {
    let [count, lastTask, start, keepsValues] = [0, "", "\0", false];
    let [rows, brief] = [undefined as Rows | undefined, PENDING];
    for (let at = 0; at < text.length; count++) {
      let end = text.indexOf("\n", at);
      const folded = text[end + 1] === "\t";
      while (end >= 0 && text[end + 1] === "\t") end = text.indexOf("\n", end + 1);
      if (end < 0) end = text.length;
      if (text.slice(at, at + start.length) !== start) {
        const fields = text.slice(at, end).split("\t", 5) as [string, TaskState, string, string, string];
        const [taskId, state, attempt, reason, progress] = fields;
        start = `${fields.join("\t")}\t`;
        brief = briefOf(state, Number(attempt), reason, progress);
        rows = this.#rowsOf((lastTask = taskId));
        keepsValues = wantsValues?.(taskId) ?? false;
      }
      const tab = text.indexOf("\t", at + start.length);
      rows!.keys.push(text.slice(at + start.length, tab));
      rows!.briefs.push(brief);
      const value = keepsValues ? text.slice(tab + 1, end) : "";
      rows!.values.push((folded ? value.replaceAll("\n\t", "\n") : value) || undefined);
      at = end + 1;
    }
    return { count, lastTask };
  }

  #rowsOf(taskId: string): Rows {
    let rows = this.#tasks.get(taskId);
    if (!rows) this.#tasks.set(taskId, (rows = { keys: [], briefs: [], values: [] }));
    return rows;
  }

  get empty(): boolean {
    return this.#tasks.size === 0;
  }

  /** The rows whose state passes, by task and key. */
  *where(passes: (state: TaskState) => boolean): Generator<Listed> {
    for (const [taskId, rows] of this.#tasks) {
      for (let at = 0; at < rows.keys.length; at++) if (passes(rows.briefs[at]!.state)) yield listed(taskId, rows, at);
    }
  }

  /** A task's rows at or below an index, after those with a shorter index that stand for it. */
  *overlapping(taskId: string, mapIndex: MapIndex): Generator<Listed> {
    const rows = this.#tasks.get(taskId);
    if (!rows) return;
    const { keys, only = [] } = rows;
    if (!only?.every((index, depth) => index === mapIndex[depth])) this.fellShort = true;
    for (const key of keysAbove(mapIndex)) {
      const at = search(keys, key);
      if (keys[at] === key) yield listed(taskId, rows, at);
    }
    const prefix = mapKey(mapIndex);
    const end = search(keys, prefix + LAST_KEY);
    for (let at = search(keys, prefix); at < end; at++) yield listed(taskId, rows, at);
  }

  /** The rows with these keys, which ascend. An instance that has none is pending. */
  *at(taskId: string, keys: Iterable<string>): Generator<Listed> {
    const rows = this.#tasks.get(taskId);
    let at = 0;
    for (const key of keys) {
      while (rows && at < rows.keys.length && rows.keys[at]! < key) at++;
      if (rows?.keys[at] === key) yield listed(taskId, rows, at);
      else yield { taskId, mapIndex: parseMapKey(key), key, position: -1, ...PENDING, value: undefined };
    }
  }

  /** Adds a row, or replaces what was read of it. */
  put({ task_id: taskId, map_key: key, state, attempt, reason, progress, value }: InstanceRow): void {
    const rows = this.#rowsOf(taskId);
    const at = search(rows.keys, key);
    const replaced = rows.keys[at] === key ? 1 : 0;
    rows.keys.splice(at, replaced, key);
    rows.briefs.splice(at, replaced, briefOf(state, attempt, reason, progress));
    rows.values.splice(at, replaced, value ?? undefined);
  }

  /** Makes a row pending, if there is one. */
  reset({ taskId, position }: Listed): void {
    if (position >= 0) this.#tasks.get(taskId)!.briefs[position] = PENDING;
  }
}

function briefOf(state: TaskState, attempt: number, reason: string | null, progress: string | null): Brief {
  return {
    state,
    attempt,
    reason: reason ? (JSON.parse(reason) as Reason) : undefined,
    stops: progress ? (JSON.parse(progress) as Progress).stops : undefined,
  };
}

function listed(taskId: string, { keys, briefs, values }: Rows, at: number): Listed {
  const key = keys[at]!;
  const { state, attempt, reason, stops } = briefs[at]!;
  return { taskId, mapIndex: parseMapKey(key), key, position: at, state, attempt, reason, stops, value: values[at] };
}

function keysAbove(mapIndex: MapIndex): string[] {
  return mapIndex.map((_, depth) => mapKey(mapIndex.slice(0, depth)));
}

/** Where to read on after the key `last`, to get the rows that overlap `scope`. */
function nextKey(scope: MapIndex | null, last: string): string {
  if (!scope) return LAST_KEY;
  if (last.startsWith(mapKey(scope))) return `${last} `;
  return [...keysAbove(scope), mapKey(scope)].find((key) => key > last) ?? LAST_KEY;
}

/** The position of the first key that is not less than `key`. */
function search(keys: readonly string[], key: string): number {
  let [low, high] = [0, keys.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keys[middle]! < key) low = middle + 1;
    else high = middle;
  }
  return low;
}
