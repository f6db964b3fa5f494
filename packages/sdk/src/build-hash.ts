import { createHash } from "node:crypto";
import type { Manifest } from "./manifest.js";

/** `Manifest.hash`: covers the other fields, in the order that they are written, and each file that `files` lists. */
export function buildHash(manifest: Omit<Manifest, "hash">, files: ReadonlyMap<string, string | Uint8Array>): string {
  const hash = createHash("sha256").update(JSON.stringify({ ...manifest, hash: undefined }));
  for (const name of manifest.files) {
    const content = files.get(name) ?? "";
    hash.update(`\n${Buffer.byteLength(content)}\n`).update(content);
  }
  return hash.digest("hex").slice(0, 20);
}
