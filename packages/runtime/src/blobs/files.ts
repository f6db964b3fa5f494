import { randomUUID } from "node:crypto";
import { createReadStream, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { StoredValue } from "../graph/types.js";
import { ifMissing, syncPath, writeFailure } from "./disk.js";
import { fileName } from "./file-name.js";
import { blobHandle, parseBlobHandle } from "./handles.js";
import type { BlobStore } from "./types.js";

const KEY = /^[\w~-]+\/[\w-]+$/;

const contentOf = async (file: string): Promise<Buffer> => readFileSync(file);

/**
 * Keeps each blob in `<folder>/<run>/<random id>`. The folder is `<home>/blobs`. Reads and writes block: they take less
 * time than the value's encoding does, and less than trips through the thread pool would add.
 */
export class FileBlobStore implements BlobStore {
  constructor(readonly folder: string) {}

  async write(runId: string, encoded: string): Promise<StoredValue> {
    const key = `${fileName(runId)}/${randomUUID()}`;
    const file = path.join(this.folder, key);
    const bytes = Buffer.from(encoded);
    try {
      const created = mkdirSync(path.dirname(file), { recursive: true });
      writeFileSync(file, bytes);
      const parents = created ? [this.folder, path.dirname(this.folder)] : [];
      await Promise.all([file, path.dirname(file), ...parents].map(syncPath));
    } catch (error) {
      await rm(file, { force: true }).catch(() => {});
      throw writeFailure(`a value of ${bytes.length} bytes`, this.folder, error);
    }
    return blobHandle(key, bytes.length);
  }

  async read(handle: StoredValue): Promise<string> {
    const { file, bytes } = this.locate(handle);
    const content = await ifMissing(contentOf(file), undefined);
    if (content?.length === bytes) return content.toString();
    const problem = content ? "damaged" : "missing";
    throw new TaskflowError("failed", `The stored value ${file} is ${problem}. Clear the task that produced it.`);
  }

  async head(handle: StoredValue, bytes: number): Promise<string> {
    const chunks = createReadStream(this.locate(handle).file, { end: bytes - 1 }).toArray();
    return Buffer.concat(await ifMissing(chunks, [])).toString();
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
