import { randomUUID } from "node:crypto";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { StoredValue } from "../graph/types.js";
import { insertRow, type Queries } from "./database.js";
import { blobHandle, parseBlobHandle } from "../blobs/handles.js";
import type { BlobStore } from "../blobs/types.js";

const PART_BYTES = 4 << 20;

/** Keeps each blob as numbered rows, for machines that share no folder. */
export class DatabaseBlobStore implements BlobStore {
  constructor(private readonly db: Queries) {}

  write(runId: string, encoded: string): Promise<StoredValue> {
    return this.put(runId, `${runId}/${randomUUID()}`, Buffer.from(encoded));
  }

  /** Stores a blob under a key that it already has. */
  async put(runId: string, key: string, bytes: Uint8Array): Promise<StoredValue> {
    for (let part = 0; part * PART_BYTES < bytes.length; part++) {
      const content = bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES);
      await insertRow(this.db, "blob_parts", { key, part, run_id: runId, content });
    }
    return blobHandle(key, bytes.length);
  }

  async read(handle: StoredValue): Promise<string> {
    const { key = "", bytes } = parseBlobHandle(handle) ?? {};
    const parts = await this.db.all<{ content: Uint8Array }>(
      "SELECT content FROM blob_parts WHERE key = ? ORDER BY part",
      [key],
    );
    const whole = Buffer.concat(parts.map(({ content }) => content));
    if (whole.length === bytes) return whole.toString();
    throw new TaskflowError("failed", `The stored value ${key} is missing. Clear the task that produced it.`);
  }

  async head(handle: StoredValue, bytes: number): Promise<string> {
    const sql = "SELECT substr(content, 1, ?) AS content FROM blob_parts WHERE key = ? AND part = 0";
    const first = await this.db.get<{ content: Uint8Array }>(sql, [bytes, parseBlobHandle(handle)?.key ?? ""]);
    return new TextDecoder().decode(first?.content);
  }

  async remove(handle: StoredValue): Promise<void> {
    await this.db.run("DELETE FROM blob_parts WHERE key = ?", [parseBlobHandle(handle)?.key ?? ""]);
  }

  list(runId: string): Promise<{ key: string; size: number }[]> {
    return this.db.all("SELECT key, sum(length(content)) AS size FROM blob_parts WHERE run_id = ? GROUP BY key", [
      runId,
    ]);
  }

  async removeRun(runId: string): Promise<void> {
    await this.db.run("DELETE FROM blob_parts WHERE run_id = ?", [runId]);
  }
}
