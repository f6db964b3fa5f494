import { decode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import { type MapIndex, RESULT_KEY } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { isHandle, parseBlobHandle } from "../blobs/handles.js";
import { instanceName } from "../graph/map-key.js";
import type { StoredValue } from "../graph/types.js";
import type { Hide } from "../secrets/hide.js";
import type { Store } from "../store.js";
import type { RunRow } from "../store/rows.js";
import { getInstance } from "./instances.js";
import { pullXCom } from "./pull-xcom.js";
import { expectDag, openRun } from "./runs.js";
import { inScope, ofChosenDag, type Scope } from "./scope.js";
import type { Page } from "./shapes/common.js";
import type { XCom } from "./shapes/runs.js";
import {
  allOf,
  atOrBelow,
  type Condition,
  cursorKey,
  isoTime,
  onePast,
  type Paging,
  toInstanceRef,
  toPage,
} from "./sql.js";
import { MOST_LISTED_REPEATS, type Showing, showValues, tryToJson } from "./values.js";

const PREVIEW_LENGTH = 200;
const HEAD_BYTES = 8192;
/** The encoding of a string is that string as JSON in an array, so its start can be read without the rest. */
const TEXT_START = /^\[("(?:[^"\\]|\\u[\da-fA-F]{4}|\\[^u])*)/;

export interface XComFilter extends Paging, Scope {
  dagId?: string | undefined;
  runId?: string | undefined;
  taskId?: string | undefined;
  /** Only the values of the instances at or below this index. */
  mapIndex?: MapIndex | undefined;
  key?: string | undefined;
}

interface XComRow {
  run_id: string;
  task_id: string;
  map_key: string;
  key: string;
  value: StoredValue;
  created_at: number | null;
}

type ListedRow = XComRow & Pick<RunRow, "dag_id" | "params">;

const RESULTS = `(SELECT run_id, task_id, map_key, '${RESULT_KEY}' AS key, value, ended_at AS created_at
  FROM instances WHERE value IS NOT NULL)`;

/** Results and pushed values: newest run first, then by task, map index and key. */
export async function listXComs(store: Store, filter: XComFilter = {}): Promise<Page<XCom>> {
  if (filter.dagId !== undefined) await expectDag(store, filter.dagId);
  if (filter.runId !== undefined) {
    const { plan } = await openRun(store, filter.runId);
    if (filter.taskId !== undefined) plan.task(filter.taskId);
  }
  const [lastRun, ...last] = cursorKey(filter, "string", "string", "string", "string");
  const conditions: Condition[] = [["task_id = ?", filter.taskId], ["key = ?", filter.key], atOrBelow(filter.mapIndex)];
  const sources = filter.key === undefined || filter.key === RESULT_KEY ? [RESULTS, "xcoms"] : ["xcoms"];

  const match = allOf(["x.run_id = runs.run_id"], ...conditions);
  const exists = sources.map((source) => `EXISTS (SELECT 1 FROM ${source} x WHERE ${match.sql})`).join(" OR ");
  const where = allOf(
    await ofChosenDag(store.db, filter),
    inScope(filter),
    ["run_id = ?", filter.runId],
    ["run_id <= ?", lastRun],
    [`(${exists})`, ...sources.flatMap(() => match.params)],
  );
  const wanted = onePast(filter);
  const runs = await store.db.all<RunRow>(
    `SELECT run_id, dag_id, params FROM runs WHERE ${where.sql} ORDER BY run_id DESC LIMIT ?`,
    [...where.params, wanted + 1],
  );

  const rows: ListedRow[] = [];
  for (const { run_id, dag_id, params } of runs) {
    if (rows.length >= wanted) break;
    const [task, map, key] = run_id === lastRun ? last : [];
    const own = allOf(
      ["run_id = ?", run_id],
      ["(task_id, map_key) >= (?, ?) AND (task_id, map_key, key) > (?, ?, ?)", task, map, task, map, key],
      ...conditions,
    );
    const parts = sources.map(
      (source) => `SELECT * FROM (SELECT run_id, task_id, map_key, key, value, created_at FROM ${source} x
        WHERE ${own.sql} ORDER BY task_id, map_key${source === RESULTS ? "" : ", key"} LIMIT ?) part`,
    );
    const found = await store.db.all<XComRow>(
      `${parts.join(" UNION ALL ")} ORDER BY task_id, map_key, key`,
      sources.flatMap(() => [...own.params, wanted - rows.length]),
    );
    for (const row of found) rows.push({ ...row, dag_id, params });
  }
  const hide = await store.secrets.hider();
  return toPage(rows, filter, ["run_id", "task_id", "map_key", "key"], (row) => toXCom(store, row, hide));
}

/** The start of a blob that holds a string. */
async function startOfText(store: Store, handle: StoredValue): Promise<string | undefined> {
  const start = TEXT_START.exec(await store.blobs.head(handle, HEAD_BYTES));
  return start ? (JSON.parse(`${start[1]}"`) as string) : undefined;
}

async function toXCom(store: Store, row: ListedRow, hide: Hide): Promise<XCom> {
  const inRow = !isHandle(row.value);
  const blob = parseBlobHandle(row.value);
  const value = inRow ? decode(row.value) : blob && (await startOfText(store, row.value));
  const shown = !inRow && value === undefined ? undefined : tryToJson(hide(value, row.params), MOST_LISTED_REPEATS);
  const json = shown === undefined ? null : JSON.stringify(shown);
  return {
    ...toInstanceRef(row),
    key: row.key,
    preview: json?.slice(0, PREVIEW_LENGTH) ?? null,
    bytes: inRow ? Buffer.byteLength(row.value) : (blob?.bytes ?? null),
    truncated: !inRow || json === null || json.length > PREVIEW_LENGTH,
    createdAt: isoTime(row.created_at),
  };
}

/** A task's result or pushed value, decoded. A mapped task gives an array for each level that `mapIndex` leaves open. */
export async function getXCom(
  store: Store,
  runId: string,
  taskId: string,
  {
    mapIndex = [],
    key = RESULT_KEY,
    reveal,
  }: Showing & { mapIndex?: MapIndex | undefined; key?: string | undefined } = {},
): Promise<unknown> {
  const { run, plan } = await openRun(store, runId);
  const task = plan.task(taskId);
  const name = instanceName(taskId, mapIndex);
  const pulled = await pullXCom(store.db, task, runId, mapIndex, key === RESULT_KEY ? null : key);
  const state = pulled === null ? (await getInstance(store, runId, taskId, mapIndex)).state : undefined;
  if (key === RESULT_KEY && state !== undefined && state !== "success") {
    throw new TaskflowError("not_found", `${name} has no result: its state is ${state}.`);
  }
  if (key !== RESULT_KEY && ([pulled] as unknown[]).flat(task.depth + 1).every((value) => value === null)) {
    const sql = "SELECT DISTINCT key FROM xcoms WHERE run_id = ? AND task_id = ?";
    const keys = (await store.db.all<XComRow>(sql, [runId, taskId])).map((row) => row.key);
    const others = [RESULT_KEY, ...keys.filter((other) => other !== key)];
    throw new TaskflowError("not_found", `${name} has no XCom "${key}". ${suggest(key, others)}`);
  }
  return showValues(store, run, pulled, { reveal });
}
