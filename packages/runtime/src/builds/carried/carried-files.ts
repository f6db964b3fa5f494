import { existsSync } from "node:fs";
import path from "node:path";
import type { Manifest } from "@taskflow/sdk/manifest";
import { CARRIED_FOLDER, carriedPaths, nameInBuild } from "@taskflow/sdk/project-file";
import { Rewrites } from "./rewrites.js";

/** Taken before `redirectReads` replaces it. */
const isOnDisk = existsSync;

/** Maps paths in the project to the copies in an unpacked build. All paths that its methods take and give are absolute. */
export class CarriedFiles {
  private readonly files = new Map<string, string>();
  /** The folders that `include` names whole. */
  private readonly wholeFolders: [folder: string, copy: string][];
  /** The folders that hold a carried file, at any depth. */
  private readonly parents = new Map<string, string>();
  /** The paths that wiring looked for and did not read. */
  private readonly lookedFor: Set<string>;
  private readonly rewrites: Rewrites;

  constructor({ files, carried }: Pick<Manifest, "files" | "carried">, root: string, buildFolder: string) {
    const pair = (name: string): [string, string] => [
      path.resolve(root, name),
      path.join(buildFolder, nameInBuild(CARRIED_FOLDER, name)),
    ];
    const parents = new Set<string>();
    for (const name of carriedPaths(files)) {
      this.files.set(...pair(name));
      for (let up = path.posix.dirname(name); !/(?:^|\/)\.\.?$/.test(up); up = path.posix.dirname(up)) parents.add(up);
    }
    for (const name of parents) this.parents.set(...pair(name));
    this.wholeFolders = carried?.folders?.map(pair) ?? [];
    this.lookedFor = new Set(Object.keys(carried?.kinds ?? {}).map((name) => path.resolve(root, name)));
    this.rewrites = new Rewrites(root, buildFolder);
  }

  /** Call it before a task writes, replaces or removes the project's own file. */
  noteWrite(file: string): void {
    if (this.isInBuild(file)) this.rewrites.add(file);
  }

  /** Whether a task has written a file that the build holds or has an answer for. */
  isRewritten(file: string): boolean {
    return this.isInBuild(file) && this.rewrites.has(file);
  }

  /** The copy of a carried file, unless a task has written that file. */
  copyOf(file: string): string | undefined {
    const copy = this.files.get(file);
    if (copy === undefined || this.rewrites.has(file)) return undefined;
    this.rewrites.warnIfChanged(file, copy);
    return copy;
  }

  /** The same path in the copy of the whole folder that it lies in, whether or not anything is there. */
  inWholeFolder(file: string): string | undefined {
    const found = this.wholeFolders.find(([folder]) => file === folder || file.startsWith(folder + path.sep));
    return found && found[1] + file.slice(found[0].length);
  }

  /** What to read in place of a file or folder, or nothing if the project's own is the one. */
  locate(file: string): string | undefined {
    if (this.files.has(file)) return this.copyOf(file);
    // A program that ran in the copy of a folder may have written there.
    const inside = this.inWholeFolder(file);
    if (inside !== undefined && isOnDisk(inside)) return inside;
    // The project's own folder may hold more than the build does, such as what tasks have written.
    const parent = this.parents.get(file);
    return parent !== undefined && !isOnDisk(file) ? parent : undefined;
  }

  private isInBuild(file: string): boolean {
    return this.files.has(file) || this.lookedFor.has(file);
  }
}
