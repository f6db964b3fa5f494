/** Logs and blobs that are written locally, and read from wherever `offload.ts` has left them. */
import { parseBlobHandle } from "../blobs/handles.js";
import type { BlobStore } from "../blobs/types.js";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import { inOrder } from "../logs/order.js";
import type { LogId, LogStore } from "../logs/types.js";
import type { Queries } from "../store/database.js";
import * as index from "../store/offloaded.js";
import { hashOf } from "./hash.js";

export interface Content {
  logs: LogStore;
  blobs: BlobStore;
}

const s3 = (): Promise<typeof import("./s3.js")> => import("./s3.js");

export function logName({ runId, taskId, mapIndex, attempt }: LogId): string {
  return `${runId} ${mapKey(mapIndex)} ${attempt} ${taskId}`;
}

/** A row is written before its local copy goes, so each read looks locally first, and only then for a row. */
export function overlay(db: Queries, local: Content): Content {
  return { logs: overlayLogs(db, local.logs), blobs: overlayBlobs(db, local.blobs) };
}

function overlayLogs(db: Queries, local: LogStore): LogStore {
  /** How many bytes at the start of the local log the object has too. */
  async function repeated(id: LogId, { is_local, size, hash }: index.OffloadedRow): Promise<number> {
    return is_local && (await hashOf(await local.read(id, 0, size))) === hash ? size : 0;
  }

  return {
    append: (id, bytes) => local.append(id, bytes),
    ...(local.appendAll && { appendAll: (pieces) => local.appendAll!(pieces) }),
    async size(id) {
      const size = await local.size(id);
      const row = await index.readOffloaded(db, logName(id));
      if (!row) return size;
      const skipped = await repeated(id, row);
      return row.size + Math.max(0, (await local.size(id)) - skipped);
    },
    async read(id, start, end) {
      const bytes = await local.read(id, start, end);
      const row = await index.readOffloaded(db, logName(id));
      if (!row) return bytes;
      const { size } = row;
      const shift = (await repeated(id, row)) - size;
      return Buffer.concat([
        ...(start < Math.min(end, size) ? [await (await s3()).getObject(row, start, Math.min(end, size))] : []),
        ...(end > size ? [await local.read(id, Math.max(start, size) + shift, end + shift)] : []),
      ]);
    },
    async list(runId, taskId) {
      const ids = await local.list(runId, taskId);
      const rows = await index.readOffloadedOfTask(db, runId, taskId);
      if (rows.length === 0) return ids;
      const moved = rows.map((row) => ({ runId, taskId, mapIndex: parseMapKey(row.map_key!), attempt: row.attempt! }));
      return inOrder([...ids, ...moved]);
    },
    removeRun: (runId) => local.removeRun(runId),
  };
}

function overlayBlobs(db: Queries, local: BlobStore): BlobStore {
  const rowOf = (handle: string): Promise<index.OffloadedRow | undefined> =>
    index.readOffloaded(db, parseBlobHandle(handle)?.key ?? "");
  const fetched = async (row: index.OffloadedRow, bytes: number): Promise<string> =>
    (await (await s3()).getObject(row, 0, Math.min(bytes, row.size))).toString();

  return {
    ...(local.folder !== undefined && { folder: local.folder }),
    write: (runId, encoded) => local.write(runId, encoded),
    read: (handle) =>
      local.read(handle).catch(async (error: unknown) => {
        const row = await rowOf(handle);
        return row ? fetched(row, Infinity) : Promise.reject(error);
      }),
    async head(handle, bytes) {
      const head = await local.head(handle, bytes);
      const row = head === "" ? await rowOf(handle) : undefined;
      return row ? fetched(row, bytes) : head;
    },
    remove: (handle) => local.remove(handle),
    removeRun: (runId) => local.removeRun(runId),
  };
}

/** Deletes a run's objects, each before its row. */
export async function removeOffloaded(db: Queries, runId: string): Promise<void> {
  for (const { name, url } of await index.readOffloadedOfRun(db, runId)) {
    await (await s3()).deleteObject(url);
    await index.deleteOffloaded(db, name);
  }
}
