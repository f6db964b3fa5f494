import { readFile, rename, writeFile } from "node:fs/promises";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { glob } from "tinyglobby";
import { ifMissing } from "../blobs/disk.js";

/**
 * Lets a debugger find the TypeScript behind an unpacked build. The build's source maps name files from the project's
 * root, without saying where that is.
 */
export async function pointMapsAt(root: string, folder: string): Promise<void> {
  for (const file of await glob("bundle/**/*.map", { cwd: folder, absolute: true })) {
    const map = JSON.parse(await readFile(file, "utf8")) as { sources: string[] };
    const sourcesContent: (string | null)[] = [];
    for (const source of map.sources)
      sourcesContent.push(await ifMissing(readFile(path.join(root, decodeURI(source)), "utf8"), null));
    // The workers of other commands may be reading the file.
    const draft = `${file}.${process.pid}`;
    await writeFile(draft, JSON.stringify({ ...map, sourceRoot: `${pathToFileURL(root).href}/`, sourcesContent }));
    await rename(draft, file);
  }
}
