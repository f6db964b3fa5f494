import { randomUUID } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { deserialize, serialize } from "node:v8";
import { gunzipSync, gzipSync } from "node:zlib";
import type { XComBackend } from "taskflow-ts";

/** Keeps each value as a compressed file in `folder`. A backend for S3 or GCS has the same three methods. */
export function compressedFiles(folder: string): XComBackend {
  return {
    async write(value, { runId }) {
      // The handle is relative, so the folder can be mounted at a different place on each machine.
      const handle = `${runId}-${randomUUID()}.gz`;
      await mkdir(folder, { recursive: true });
      await writeFile(path.join(folder, handle), gzipSync(serialize(value)), { flush: true });
      return handle;
    },
    read: async (handle) => deserialize(gunzipSync(await readFile(path.join(folder, handle)))),
    delete: (handle) => rm(path.join(folder, handle), { force: true }),
  };
}
