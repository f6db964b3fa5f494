import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { installationRoot } from "@taskflow/sdk/installation";
import { getTokenAtPosition, type StringLiteralLikeNode } from "typescript/ast";
import type { API, ModuleResolver, Program, Snapshot, Type } from "typescript/sync";
import { fileState, isSameState } from "../freshness.js";
import { filesWithStems, stemsOf, stemsTriedBefore } from "../namesakes.js";
import { isInstalled } from "../project-files.js";
import type { ProgramOptions } from "./program-options.js";
import type { Place } from "./types.js";

/** How a file reaches into others. */
interface Reach {
  imports: string[];
  /** It declares names that other files see without importing it. */
  isGlobal: boolean;
}

/** A TypeScript program that follows edits to its files, and knows which files an edit can affect. */
export class LiveProgram {
  program: Program;
  /** The project's own files, with their states when they were read. */
  states = new Map<string, string>();
  /** Where a new file could take over an import of one of those. */
  stems: string[] = [];
  /** The files that have such a stem and are not in the program, with their states. */
  private namesakes = new Map<string, string>();
  /** The states of the program's other files, which are those of packages. */
  private installed = new Map<string, string>();
  private files = new Set<string>();
  private snapshot: Snapshot;
  private readonly reaches = new Map<string, Reach>();

  constructor(
    private readonly api: API,
    private readonly root: string,
    readonly rootFiles: readonly string[],
    readonly options: ProgramOptions,
    moduleResolver?: ModuleResolver,
  ) {
    const startedAt = Date.now();
    const { compilerOptions, ambientFiles } = options;
    const snapshot = api.createSnapshot({
      fileNotifications: { invalidateAll: true },
      createPrograms: [{ rootFiles: [...rootFiles, ...ambientFiles], compilerOptions, options: { moduleResolver } }],
    });
    this.snapshot = snapshot;
    [this.program] = snapshot.operation.createdPrograms;
    this.recordStates(startedAt);
  }

  /**
   * Reads edited files again, and returns those whose types may have changed. Returns `undefined` if the edit needs a
   * new program: it added or removed a file, changed what one imports, or concerns global names or a package.
   */
  update(): Set<string> | undefined {
    const startedAt = Date.now();
    if (this.packagesHaveChanged()) return undefined;
    if (this.findNamesakes().some((file) => fileState(file) !== this.namesakes.get(file))) return undefined;
    const changed = [...this.states].filter(([file, state]) => fileState(file) !== state).map(([file]) => file);
    if (changed.length === 0) return new Set();
    this.learnImports();
    const before = changed.map((file) => this.reaches.get(file));
    const old = this.snapshot;
    this.snapshot = old.update({ fileNotifications: { changed }, ensurePrograms: true });
    this.program = this.snapshot.getProgram(this.program.id) as Program;
    old.dispose();
    // A `/// <reference>` brings files in without an import.
    if (!isDeepStrictEqual(this.listFiles(), [...this.files])) return undefined;
    const after = changed.map((file) => this.reachOf(file));
    if (after.some((reach) => reach.isGlobal) || JSON.stringify(before) !== JSON.stringify(after)) return undefined;
    for (const file of changed) this.states.set(file, fileState(file, startedAt));
    return this.withImporters(changed);
  }

  /** The files whose types may differ from those in the program that this one replaces, or `undefined` if any may. */
  affectedSince(earlier: LiveProgram): Set<string> | undefined {
    // The order of the files decides that of a union's members.
    const surroundings = ({ options, files, states }: LiveProgram, other: LiveProgram): unknown => [
      options,
      [...files].filter((file) => other.files.has(file) || !states.has(file)),
    ];
    if (earlier.packagesHaveChanged()) return undefined;
    if (!isDeepStrictEqual(surroundings(this, earlier), surroundings(earlier, this))) return undefined;
    earlier.learnImports();
    this.learnImports();
    const changed = [...new Set([...earlier.states.keys(), ...this.states.keys()])].filter(
      (file) =>
        !isSameState(earlier.states.get(file), this.states.get(file)) ||
        !isDeepStrictEqual(earlier.reaches.get(file), this.reaches.get(file)),
    );
    return changed.some((file) => earlier.reaches.get(file)?.isGlobal) ? undefined : this.withImporters(changed);
  }

  /** The type at each of the places that are in the program. */
  typesAt(places: readonly Place[]): { place: Place; type: Type }[] {
    const { checker } = this.program.getProject();
    const byFile = new Map<string, Place[]>();
    for (const place of places.filter(({ file }) => this.files.has(file))) {
      if (!byFile.has(place.file)) byFile.set(place.file, []);
      byFile.get(place.file)?.push(place);
    }
    const offsetsOf = (here: Place[]): number[] => here.map(({ offset }) => offset);
    const asking = [...byFile].map(([file, here]) => checker.getTypeAtPosition.gen(file, offsetsOf(here)));
    const types = this.api.batch(...asking).flat();
    return [...byFile.values()].flat().map((place, index) => {
      const type = types[index];
      if (type && !type.isIntrinsicType()) return { place, type };
      // The place is no name, but the start of a class without one or of a computed name.
      const source = this.program.getSourceFile(place.file);
      const node = source && getTokenAtPosition(source, place.offset).parent;
      return { place, type: node ? checker.getTypeAtLocation(node) : checker.getUnknownType() };
    });
  }

  learnImports(): void {
    for (const file of this.states.keys()) if (!this.reaches.has(file)) this.reaches.set(file, this.reachOf(file));
  }

  dispose(): void {
    this.snapshot.dispose();
  }

  /** These files, and all that import one of them, as far as `learnImports` has found. */
  importersOf(files: readonly string[]): Set<string> {
    const found = new Set(files);
    for (const file of found) {
      for (const [importer, { imports }] of this.reaches) if (imports.includes(file)) found.add(importer);
    }
    return found;
  }

  private withImporters(changed: readonly string[]): Set<string> | undefined {
    const affected = this.importersOf(changed);
    // Global declarations may be made from an affected type.
    return [...affected].some((file) => this.reaches.get(file)?.isGlobal) ? undefined : affected;
  }

  private reachOf(file: string): Reach {
    const source = this.program.getSourceFile(file);
    if (!source) return { imports: [], isGlobal: true };
    const imports: string[] = [];
    for (const specifier of source.imports as StringLiteralLikeNode[]) {
      const resolved = this.program.getResolvedModuleFromModuleSpecifier(specifier, file);
      imports.push(
        resolved?.resolvedFileName ? path.resolve(resolved.resolvedFileName) : path.resolve(file, "..", specifier.text),
      );
    }
    const isScript = !source.externalModuleIndicator && !file.endsWith(".json");
    return { imports, isGlobal: isScript || source.moduleAugmentations.length > 0 };
  }

  private recordStates(startedAt: number): void {
    const ours = path.join(installationRoot, "dist", path.sep);
    this.files = new Set(this.listFiles());
    const own = [...this.files].filter((file) => !isInstalled(this.root, file) && !file.startsWith(ours));
    const statesOf = (files: string[]): Map<string, string> =>
      new Map(files.map((file) => [file, fileState(file, startedAt)]));
    this.states = statesOf(own);
    this.installed = statesOf([...this.files].filter((file) => !this.states.has(file)));
    const stems = own.flatMap(stemsOf);
    this.stems = [...stems, ...stemsTriedBefore(stems, this.options.compilerOptions.paths ?? {})];
    this.namesakes = statesOf(this.findNamesakes());
  }

  private listFiles(): string[] {
    return this.program.getSourceFileNames().map((file) => path.resolve(file));
  }

  private packagesHaveChanged(): boolean {
    return [...this.installed].some(([file, state]) => fileState(file) !== state);
  }

  private findNamesakes(): string[] {
    return filesWithStems(this.stems).filter((file) => !this.files.has(file));
  }
}
