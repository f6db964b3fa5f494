import { createHash } from "node:crypto";
import type { Manifest } from "./manifest.js";

/** Holds each `setAsideFolder`. */
export const SET_ASIDE = ".taskflow-replaced";

/** `Manifest.hash`: covers the other fields, in the order that they are written, and each file that `files` lists. */
export function buildHash(manifest: Omit<Manifest, "hash">, files: ReadonlyMap<string, string | Uint8Array>): string {
  const hash = createHash("sha256").update(JSON.stringify({ ...manifest, hash: undefined }));
  for (const name of manifest.files) {
    const content = files.get(name) ?? "";
    hash.update(`\n${Buffer.byteLength(content)}\n`).update(content);
  }
  return hash.digest("hex").slice(0, 20);
}

/** `Manifest.filesHash`. */
export function filesHash(files: ReadonlyMap<string, string | Uint8Array>): string | undefined {
  const names = [...files.keys()].filter((name) => /^(files|templates)\//.test(name)).sort();
  if (names.length === 0) return undefined;
  const hash = createHash("sha256");
  for (const name of names) {
    const content = files.get(name)!;
    hash.update(`${name}\n${Buffer.byteLength(content)}\n`).update(content);
  }
  return hash.digest("hex").slice(0, 20);
}

/**
 * Where, in a build's folder, the compiler sets aside the files of this build while it puts the next in their place.
 * For as long as the manifest has this hash, a file there counts instead of the one outside.
 */
export function setAsideFolder(hash: unknown): string {
  return `${SET_ASIDE}/${String(hash).replaceAll(/\W/g, "")}`;
}
