import { createHash } from "node:crypto";

const PLAIN = /^[a-z0-9][a-z0-9_-]{0,63}$/;

/** A file name for any id. Different ids get different names, also on a disk that ignores case. */
export function fileName(id: string): string {
  if (PLAIN.test(id)) return id;
  const readable = id.slice(0, 48).replaceAll(/[^\w-]/g, "_");
  return `${readable}~${createHash("sha256").update(id, "utf16le").digest("hex").slice(0, 20)}`;
}
