/**
 * What happens when the project's own file comes to differ from the build's copy.
 *
 * A task that writes a carried file leaves a mark in the unpacked build, and from then on tasks read the project's own.
 * A module's top level always gets the copy, because it must make the DAGs that the compiler saw.
 */
import fs from "node:fs";
import path from "node:path";
import { findScope, type Scope } from "@taskflow/sdk/scope";

/** Taken before `redirectReads` replaces them. */
const { existsSync, mkdirSync, openSync, closeSync, readFileSync, statSync } = fs;
const MARKS_FOLDER = "rewritten";

let modulesLoading = 0;

/** Runs `load`, which imports a module of the bundle. */
export async function whileLoading<T>(load: () => Promise<T>): Promise<T> {
  modulesLoading++;
  try {
    return await load();
  } finally {
    modulesLoading--;
  }
}

export class Rewrites {
  /** By file, when the project's own was last changed, and whether it then differed from the copy. */
  private readonly compared = new Map<string, { changedAt: number; differs: boolean }>();
  /** The files that each attempt has been warned of. */
  private readonly warned = new WeakMap<Scope, Set<string>>();

  constructor(
    private readonly root: string,
    private readonly buildFolder: string,
  ) {}

  /** Notes that a task is about to write the project's own file. */
  add(file: string): void {
    // Without the folder the write fails.
    if (modulesLoading > 0 || !existsSync(path.dirname(file))) return;
    mkdirSync(path.join(this.buildFolder, MARKS_FOLDER), { recursive: true });
    closeSync(openSync(this.markOf(file), "w"));
  }

  /** Whether a task has written the file, so that the code that is running should read the project's own. */
  has(file: string): boolean {
    return modulesLoading === 0 && existsSync(this.markOf(file));
  }

  /** Says once in the attempt's log that it gets `copy`, if a person or another program has changed `file`. */
  warnIfChanged(file: string, copy: string): void {
    const stats = modulesLoading === 0 && existsSync(file) ? statSync(file) : undefined;
    if (!stats?.isFile()) return;
    if (this.compared.get(file)?.changedAt !== stats.ctimeMs)
      this.compared.set(file, { changedAt: stats.ctimeMs, differs: !bytesOf(file).equals(bytesOf(copy)) });
    if (!this.compared.get(file)!.differs) return;
    const scope = findScope();
    if (scope) {
      const warned = this.warned.get(scope) ?? new Set<string>();
      if (warned.has(file)) return;
      this.warned.set(scope, warned.add(file));
    }
    const name = path.relative(this.root, file);
    console.warn(
      `Warning: ${name} has changed since this run's build was made, and this task gets the build's copy. If a program writes it during runs, have that write to a path that does not travel with the build.`,
    );
  }

  private markOf(file: string): string {
    // Most task processes never come here, and need not load node:crypto.
    const { createHash } = process.getBuiltinModule("node:crypto");
    return path.join(this.buildFolder, MARKS_FOLDER, createHash("sha256").update(file).digest("hex"));
  }
}

/** Given a path, `readFileSync` may call the `openSync` that `redirectReads` has replaced. */
function bytesOf(file: string): Buffer {
  const descriptor = openSync(file, "r");
  try {
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
