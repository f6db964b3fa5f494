/** Follows names through the modules of a bundle, as esbuild linked them. */
import { readFileSync } from "node:fs";
import path from "node:path";
import type { ts } from "ts-morph";
import type { BundleOutput } from "../bundle/bundler.js";
import { type Imported, Module } from "./module.js";

/** Where a name leads. */
export type Target =
  | { module: Module; name: string; statements: ts.Statement[] }
  /** Anything in the module may be meant. */
  | { module: Module; statements?: undefined }
  /** An export of a package, or of Node. */
  | { module?: undefined; statements?: undefined; outside: Imported };

export class ModuleGraph {
  private readonly modules = new Map<string, Module>();

  constructor(
    private readonly root: string,
    private readonly bundle: Pick<BundleOutput, "graph" | "texts">,
  ) {}

  module(name: string): Module {
    if (!this.modules.has(name))
      this.modules.set(name, new Module(name, this.bundle.texts.get(path.resolve(this.root, name))));
    return this.modules.get(name)!;
  }

  /** The modules that are scripts. */
  scripts(): Module[] {
    const names = Object.keys(this.bundle.graph);
    return names
      .filter((name) => this.bundle.texts.has(path.resolve(this.root, name)))
      .map((name) => this.module(name));
  }

  /** The content of a module that is a file and no script. */
  data({ name }: Module): Buffer | undefined {
    const file = path.resolve(this.root, name.replace(/ with \{.*\}$/, ""));
    return this.bundle.texts.has(file) || /^[a-z-]{2,}:|\*/.test(name) ? undefined : readFileSync(file);
  }

  /** All that a module imports, in any way, in the order written. `isLoaded` says that it loads with the module. */
  importsOf(module: Module): { target: Target; isLoaded: boolean }[] {
    return (this.bundle.graph[module.name]?.imports ?? []).map(({ path: name, external, kind }) => ({
      target: this.wholeOf(name, external),
      isLoaded: kind === "import-statement",
    }));
  }

  /** What a top-level name of the module is. Nothing for a global, or a name that is only declared further in. */
  local(module: Module, name: string, seen: Set<string> = new Set()): Target[] {
    const statements = module.declarations.get(name);
    if (statements) return [{ module, name, statements }];
    const imported = module.imports.get(name);
    return imported ? this.imported(module, imported, seen) : [];
  }

  imported(importer: Module, { from, name }: Imported, seen: Set<string> = new Set()): Target[] {
    // An import that is not used is listed as external.
    const record = this.bundle.graph[importer.name]?.imports.find(
      (each) => !each.external && (each.original ?? each.path) === from,
    );
    const external = this.bundle.graph[importer.name]?.imports.find((each) => each.original === from)?.path ?? from;
    const whole = this.wholeOf(record?.path ?? external, !record);
    if (!whole.module) return [{ outside: { ...whole.outside, name } }];
    return name === "*" ? [whole] : this.exported(whole.module, name, seen);
  }

  exported(module: Module, name: string, seen: Set<string> = new Set()): Target[] {
    if (seen.size === seen.add(`${name} ${module.name}`).size) return [];
    const found = module.exports.get(name);
    if (typeof found === "string") return this.local(module, found, seen);
    if (found) return this.imported(module, found, seen);
    // Data and CommonJS declare no exports.
    if (this.bundle.graph[module.name]?.format !== "esm" || module.exports.size + module.stars.length === 0)
      return [{ module }];
    return module.stars.flatMap((from) => this.imported(module, { from, name }, seen));
  }

  private wholeOf(name: string, isExternal: boolean | undefined): Target {
    const from = isExternal
      ? name
      : /^(?:commonjs-package:([^?]*).*|source-place:.*)$/.exec(name)?.map((part) => part ?? "module")[1];
    return from === undefined ? { module: this.module(name) } : { outside: { from, name: "*" } };
  }
}
