import { closeSync, existsSync, fstatSync, ftruncateSync, mkdirSync, openSync, statSync, writeSync } from "node:fs";
import { open, readdir, rm, rmdir } from "node:fs/promises";
import path from "node:path";
import { codeOf, ifMissing, writeFailure } from "../blobs/disk.js";
import { fileName } from "../blobs/file-name.js";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import { inOrder } from "./order.js";
import type { LogId, LogStore } from "./types.js";

const LOG_FILE = /^(?:([a-z0-9]+)-)?(\d+)\.log$/;

/** Keeps each log in `<folder>/<run>/<task>/[<map key>-]<attempt>.log`. The folder is `<home>/logs`. */
export class FileLogStore implements LogStore {
  constructor(private readonly folder: string) {}

  async append(id: LogId, bytes: Uint8Array): Promise<void> {
    this.appendNow(id, bytes);
  }

  /** Three trips through the thread pool would cost more than the write. */
  appendNow(id: LogId, bytes: Uint8Array): void {
    try {
      appendCreating(this.file(id), bytes);
    } catch (error) {
      throw writeFailure("the log", this.folder, error);
    }
  }

  async size(id: LogId): Promise<number> {
    return this.sizeNow(id);
  }

  sizeNow(id: LogId): number {
    return statSync(this.file(id), { throwIfNoEntry: false })?.size ?? 0;
  }

  /** If not, no log of the task has a file. */
  hasFolder(runId: string, taskId: string): boolean {
    return existsSync(this.taskFolder(runId, taskId));
  }

  async read(id: LogId, start: number, end: number): Promise<Uint8Array> {
    const file = await ifMissing(open(this.file(id)), undefined);
    if (!file) return new Uint8Array();
    try {
      const length = Math.max(0, Math.min(end, (await file.stat()).size) - start);
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, start);
      return buffer.subarray(0, bytesRead);
    } finally {
      await file.close();
    }
  }

  async list(runId: string, taskId: string): Promise<LogId[]> {
    const names = await ifMissing(readdir(this.taskFolder(runId, taskId)), []);
    const matches = names.map((name) => LOG_FILE.exec(name)).filter((match) => match !== null);
    return inOrder(
      matches.map(([, key = "", attempt]) => ({ runId, taskId, mapIndex: parseMapKey(key), attempt: Number(attempt) })),
    );
  }

  /** Removes the log, and the folders that this leaves empty. */
  async remove(id: LogId): Promise<void> {
    const file = this.file(id);
    await rm(file, { force: true });
    for (const folder of [path.dirname(file), path.dirname(path.dirname(file))]) await rmdir(folder).catch(() => {});
  }

  removeRun(runId: string): Promise<void> {
    return rm(path.join(this.folder, fileName(runId)), { recursive: true, force: true });
  }

  private taskFolder(runId: string, taskId: string): string {
    return path.join(this.folder, fileName(runId), fileName(taskId));
  }

  private file({ runId, taskId, mapIndex, attempt }: LogId): string {
    const prefix = mapIndex.length > 0 ? `${mapKey(mapIndex)}-` : "";
    return path.join(this.taskFolder(runId, taskId), `${prefix}${attempt}.log`);
  }
}

/** Appends all of the bytes or none, so that a write that met a full disk can be repeated. */
function appendCreating(file: string, bytes: Uint8Array): void {
  const descriptor = openCreating(file);
  let written = 0;
  try {
    while (written < bytes.length) written += writeSync(descriptor, bytes, written);
  } catch (error) {
    ftruncateSync(descriptor, fstatSync(descriptor).size - written);
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

function openCreating(file: string): number {
  try {
    return openSync(file, "a");
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    mkdirSync(path.dirname(file), { recursive: true });
    return openSync(file, "a");
  }
}
