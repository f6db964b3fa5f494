/**
 * Moves the logs and blobs of runs that have ended to the config's `storage`. Each is uploaded, then given a row, and only
 * then removed locally. So a crash, or a storage that is away, loses nothing, and no task ever waits for the storage.
 */
import { readdir, stat } from "node:fs/promises";
import path from "node:path";
import { ifMissing } from "../blobs/disk.js";
import { fileName } from "../blobs/file-name.js";
import { blobHandle } from "../blobs/handles.js";
import { mapKey } from "../graph/map-key.js";
import { listLogs } from "../queries/logs.js";
import type { Store } from "../store.js";
import { DatabaseBlobStore } from "../store/blobs.js";
import { type Queries, withLock } from "../store/database.js";
import { DatabaseLogStore } from "../store/logs.js";
import { isSettled, type OffloadedRow, readOffloaded, readSettledRuns, saveOffloaded } from "../store/offloaded.js";
import { readSetting, saveSetting } from "../store/settings.js";
import { SqliteLogs } from "../store/sqlite-logs.js";
import { hashOf } from "./hash.js";
import { logName } from "./overlay.js";
import { deleteObject, putObject } from "./s3.js";

const CURSOR = "offloaded_until";
/** Covers commits that are under way, and small differences between machines' clocks. In milliseconds. */
const LOOK_BACK = 30_000;
const AT_ONCE = 4;

/** A local log or blob. */
interface LocalContent extends Pick<OffloadedRow, "name" | "task_id" | "map_key" | "attempt"> {
  /** The start of its object's key, below the storage's prefix. */
  place: string;
  read(): Promise<Uint8Array>;
  /** Removes it if it still has this size, and says whether it is gone. */
  remove(tx: Queries, size: number): Promise<boolean>;
}

/** Resolves with how many objects it wrote. */
export async function offload(store: Store, storage: string, signal?: AbortSignal): Promise<number> {
  const { db } = store;
  const safe = Date.now() - LOOK_BACK;
  let cursor = { changed_at: Number((await readSetting(db, CURSOR)) ?? 0), run_id: "" };
  let written = 0;
  for (let runs; (runs = await readSettledRuns(db, cursor)).length > 0; cursor = runs.at(-1)!) {
    for (const { run_id: runId } of runs) {
      const items = await itemsOf(store, runId).catch(async (error: unknown) =>
        (await isSettled(db, runId)) === undefined ? [] : Promise.reject(error),
      );
      for (let next = 0; next < items.length && !signal?.aborted; next += AT_ONCE) {
        const moves = items.slice(next, next + AT_ONCE).map((item) => move(store, storage, runId, item));
        await Promise.allSettled(moves);
        written += (await Promise.all(moves)).filter(Boolean).length;
      }
      if (signal?.aborted) return written;
    }
    const reached = String(Math.min(safe, runs.at(-1)!.changed_at));
    if (reached !== (await readSetting(db, CURSOR))) await saveSetting(db, CURSOR, reached);
  }
  return written;
}

/** Resolves with whether it wrote an object. */
async function move({ db }: Store, storage: string, runId: string, item: LocalContent): Promise<boolean> {
  const { name, task_id, map_key, attempt } = item;
  let row = await readOffloaded(db, name);
  if (row && !row.is_local) return false;
  const isNew = !row;
  if (!row) {
    const bytes = await item.read();
    // Another process may have moved it meanwhile, and then these are not its first bytes.
    if (bytes.length === 0 || (await readOffloaded(db, name))) return false;
    const hash = await hashOf(bytes);
    const url = `${storage}/${item.place}-${hash.slice(0, 8)}`;
    await putObject(url, bytes, hash);
    const fresh = {
      name,
      run_id: runId,
      task_id,
      map_key,
      attempt,
      url,
      size: bytes.length,
      hash,
      is_local: 1,
    } as const;
    row = await withLock(db, { kind: "run", name: runId }, async (tx) => {
      if ((await isSettled(tx, runId)) === undefined) return undefined;
      return (await readOffloaded(tx, name)) ?? (await saveOffloaded(tx, [fresh]), fresh);
    });
    if (row?.url !== url) await deleteObject(url);
  }
  // Nobody can take the run over, and so append to its logs, during a transaction.
  await withLock(db, { kind: "run", name: runId }, async (tx) => {
    const current = await readOffloaded(tx, name);
    if (current?.is_local && (await isSettled(tx, runId)) && (await item.remove(tx, current.size)))
      await saveOffloaded(tx, [{ ...current, is_local: 0 }]);
  });
  return isNew;
}

async function itemsOf(store: Store, runId: string): Promise<LocalContent[]> {
  const { db, blobs, project } = store;
  const { folder } = blobs;
  const logsIn = (queries: Queries): SqliteLogs | DatabaseLogStore =>
    folder === undefined ? new DatabaseLogStore(queries) : new SqliteLogs(queries, project.home);
  const logItems = (await listLogs(store, runId)).map((id): LocalContent => ({
    name: logName(id),
    task_id: id.taskId,
    map_key: mapKey(id.mapIndex),
    attempt: id.attempt,
    place: `logs/${fileName(runId)}/${fileName(id.taskId)}/${[...id.mapIndex, id.attempt].join(".")}`,
    read: async () => logsIn(db).read(id, 0, await logsIn(db).size(id)),
    async remove(tx, size) {
      const now = await logsIn(tx).size(id);
      if (now === size) await logsIn(tx).remove(id);
      return now === size || now === 0;
    },
  }));
  const kept = folder === undefined ? await new DatabaseBlobStore(db).list(runId) : await blobFiles(folder, runId);
  const blobItems = kept.map(({ key, size }): LocalContent => ({
    name: key,
    task_id: null,
    map_key: null,
    attempt: null,
    place: `blobs/${key}`,
    read: async () => Buffer.from(await blobs.read(blobHandle(key, size))),
    remove: (tx) =>
      (folder === undefined ? new DatabaseBlobStore(tx) : blobs).remove(blobHandle(key, size)).then(() => true),
  }));
  return [...logItems, ...blobItems];
}

async function blobFiles(folder: string, runId: string): Promise<{ key: string; size: number }[]> {
  const keys = (await ifMissing(readdir(path.join(folder, fileName(runId))), [])).map(
    (name) => `${fileName(runId)}/${name}`,
  );
  const stats = await Promise.all(keys.map((key) => ifMissing(stat(path.join(folder, key)), undefined)));
  return keys.flatMap((key, at) => (stats[at] ? { key, size: stats[at].size } : []));
}
