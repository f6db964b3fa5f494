import { randomUUID } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { StoredValue } from "../core/types.js";
import { ifMissing, syncFolder, writeFailure } from "./disk.js";
import { fileName } from "./file-name.js";
import { blobHandle, parseBlobHandle } from "./handles.js";
import type { BlobStore } from "./types.js";

const KEY = /^[\w~-]+\/[\w-]+$/;

/** Keeps each blob in `<folder>/<run>/<random id>`. The folder is `<home>/blobs`. */
export class FileBlobStore implements BlobStore {
  constructor(readonly folder: string) {}

  async write(runId: string, encoded: string): Promise<StoredValue> {
    const key = `${fileName(runId)}/${randomUUID()}`;
    const file = path.join(this.folder, key);
    const bytes = Buffer.from(encoded);
    try {
      const created = await mkdir(path.dirname(file), { recursive: true });
      await writeFile(file, bytes, { flush: true });
      const parents = created ? [this.folder, path.dirname(this.folder)] : [];
      await Promise.all([path.dirname(file), ...parents].map(syncFolder));
    } catch (error) {
      await rm(file, { force: true }).catch(() => {});
      throw writeFailure(`a value of ${bytes.length} bytes`, this.folder, error);
    }
    return blobHandle(key, bytes.length);
  }

  async read(handle: StoredValue): Promise<string> {
    const { file, bytes } = this.locate(handle);
    const content = await ifMissing(readFile(file), undefined);
    if (content?.length === bytes) return content.toString();
    const problem = content ? "damaged" : "missing";
    throw new TaskflowError("failed", `The stored value ${file} is ${problem}. Clear the task that produced it.`);
  }

  async remove(handle: StoredValue): Promise<void> {
    await rm(this.locate(handle).file, { force: true });
  }

  removeRun(runId: string): Promise<void> {
    return rm(path.join(this.folder, fileName(runId)), { recursive: true, force: true });
  }

  private locate(handle: StoredValue): { file: string; bytes: number } {
    const blob = parseBlobHandle(handle);
    if (!blob || !KEY.test(blob.key)) throw new TaskflowError("invalid", `"${handle}" is not the handle of a blob.`);
    return { file: path.join(this.folder, blob.key), bytes: blob.bytes };
  }
}
