/** `readdirSync` over listings that a build recorded, so that the compiler and a task process give the same answer. */
import fs from "node:fs";
import path from "node:path";
import type { EntryKind } from "./manifest.js";

export type Listing = [name: string, kind: EntryKind][];

/** libuv's numbers for the kinds. */
const DIRENT_TYPES: Record<EntryKind, number> = { file: 1, folder: 2, link: 3 };
const Dirent = fs.Dirent as unknown as new (name: string, type: number, parentPath: string) => fs.Dirent;

/** What `readdirSync(folder, options)` gives. `listingOf` is asked for `folder`, and for those in it if it is recursive. */
export function listFolder(
  folder: string,
  options: unknown,
  listingOf: (folder: string) => Listing,
): string[] | fs.Dirent[] {
  const { recursive, withFileTypes } = Object(options) as { recursive?: boolean; withFileTypes?: boolean };
  const entries: fs.Dirent[] = [];
  const names: string[] = [];
  const folders = [""];
  for (const inner of folders) {
    const parent = inner ? path.join(folder, inner) : folder;
    for (const [name, kind] of listingOf(parent)) {
      entries.push(new Dirent(name, DIRENT_TYPES[kind], parent));
      names.push(path.join(inner, name));
      // Node follows a link to a folder, unless it lists with file types.
      const isFollowed =
        recursive && kind === "link" && !withFileTypes && leadsToFolder(path.join(parent, name), listingOf);
      if ((recursive && kind === "folder") || isFollowed) folders.push(path.join(inner, name));
    }
  }
  return withFileTypes ? entries : names;
}

function leadsToFolder(link: string, listingOf: (folder: string) => Listing): boolean {
  try {
    listingOf(link);
    return true;
  } catch (error) {
    if (["ENOTDIR", "ENOENT", "ELOOP"].includes((error as NodeJS.ErrnoException).code ?? "")) return false;
    throw error;
  }
}
