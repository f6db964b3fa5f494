/**
 * The project's files as build-time code reads them, during one extraction.
 *
 * What is read travels with the build, and a file's top level may also read what only its tasks need, such as a key.
 * So a read at the top level is *deferred*: it is unknown until the graph fails for want of it. Then `allow` lets it
 * happen, and the extractor evaluates that module again.
 */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import type { Listing } from "@taskflow/sdk/list-folder";
import type { PathKind } from "@taskflow/sdk/manifest";
import { withRoot } from "@taskflow/sdk/stand-in-root";
import type { ts } from "ts-morph";
import { holdsSecrets, isInstalled, SCRIPT_FILE, statOf, upwards } from "../../project-files.js";
import type { Machine } from "../machine.js";
import type { DiskReads } from "../types.js";
import { refuse, Stop, Unknown } from "../unknown.js";

/** docs/limits.md states it. dbt's manifest is the largest that projects bring. */
const LARGEST_FILE = 128 * 2 ** 20;
const IN_A_TASK = "Read it in a task, and pass the result on or map over it with .expand().";

export class Disk {
  readonly reads: DiskReads = { contents: new Map(), listings: new Map(), kinds: new Map(), deferred: new Map() };
  /** The outermost calls whose reads are no longer deferred. */
  readonly #allowed = new Set<ts.Node>();
  #repository: string | undefined;

  constructor(private readonly root: string) {}

  /** Allows the deferred reads that the machine's failures come from. Gives whether there were any. */
  allow({ failures, heap }: Machine): boolean {
    const { size } = this.#allowed;
    for (const { error } of failures) {
      const call = error instanceof Stop && error.unknown.cause.deferred;
      if (!call) continue;
      this.#allowed.add(call);
      heap.ledger.spend(call);
    }
    return this.#allowed.size > size;
  }

  /**
   * The real path that the call in progress names as `given`. Throws a `Stop` if it may not be read, or not yet.
   * `needsContent` is false for a call that only asks whether something is there.
   */
  enter(given: string, { calls, tolerant, heap }: Machine, needsContent: boolean): string {
    const node = calls.at(-1)!;
    const real = withRoot(given, this.root);
    const file = path.resolve(this.root, real);
    const isFixed = path.isAbsolute(given) && real === given;
    const isOutside = isFixed && !`${file}${path.sep}`.startsWith(this.#outermostFolder() + path.sep);
    // A script holds no secret, and a run should keep it in any case.
    const isScript = !isOutside && SCRIPT_FILE.test(file) && statOf(file)?.isFile();
    if (tolerant && !this.#allowed.has(calls[0]!) && !isScript) {
      if (needsContent && !isOutside && !isInstalled(this.root, file) && existsSync(file) && !holdsSecrets(file)) {
        this.reads.deferred.set(file, calls[0]!);
        heap.ledger.spend(calls[0]!);
      }
      const cause = { kind: "external", node, predicate: "reads a file", fix: IN_A_TASK, deferred: calls[0] } as const;
      throw new Stop(new Unknown(cause), node);
    }
    if (isOutside)
      throw refuse(
        "environment",
        node,
        "reads a file outside the project",
        "Keep the file in the project, or read it in a task.",
      );
    // Only running this code again would notice that the file has changed.
    heap.ledger.spend(calls[0]!);
    // `path.resolve` makes a path of "", "a.txt/" and "missing/../a.txt", for which the system finds nothing.
    if (existsSync(file)) statSync(real === "" || path.isAbsolute(real) ? real : `${this.root}${path.sep}${real}`);
    return file;
  }

  read(file: string, node: ts.Node): Buffer {
    if (holdsSecrets(file)) {
      const fix = "List the variables that wiring needs in the config's `buildEnv`, and read secrets in a task.";
      throw refuse("environment", node, "reads a file of secrets, which would travel with the build", fix);
    }
    if (this.kindOf(file) === "file" && statOf(file)!.size > LARGEST_FILE)
      throw refuse("unsupported", node, `reads a file of more than ${LARGEST_FILE / 2 ** 20} MiB`, IN_A_TASK);
    const content = this.reads.contents.get(file) ?? readFileSync(file);
    this.reads.contents.set(file, content);
    return content;
  }

  list(folder: string): Listing {
    this.kindOf(folder);
    const listing =
      this.reads.listings.get(folder) ??
      readdirSync(folder, { withFileTypes: true }).map((entry): Listing[number] => [
        entry.name,
        entry.isDirectory() ? "folder" : entry.isSymbolicLink() ? "link" : "file",
      ]);
    this.reads.listings.set(folder, listing);
    return listing;
  }

  kindOf(file: string): PathKind {
    const stats = statOf(file);
    const kind = this.reads.kinds.get(file) ?? (stats ? (stats.isDirectory() ? "folder" : "file") : "absent");
    this.reads.kinds.set(file, kind);
    return kind;
  }

  /** The root of the repository or monorepo that holds the project, or else the project's own. */
  #outermostFolder(): string {
    const marks = (): string[] => [".git", "pnpm-workspace.yaml"].flatMap((name) => upwards(this.root, name));
    this.#repository ??= path.dirname(marks().find((mark) => existsSync(mark)) ?? path.join(this.root, "mark"));
    return this.#repository;
  }
}
