/** Finds and parses source files. What it has parsed is kept until the file's text changes. */
import { realpathSync } from "node:fs";
import { isBuiltin } from "node:module";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Project, ts } from "ts-morph";
import { readText } from "../project-files.js";
import { Tsconfigs } from "../tsconfigs.js";
import { YAML_FILE } from "../yaml.js";
import type { PackageFiles } from "./packages/files.js";

/** The exports condition under which a package offers its source to the compiler. */
const LIBRARY_CONDITION = "taskflow";

/** As the bundler resolves imports, whatever a tsconfig says. */
const RESOLVING: ts.CompilerOptions = {
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  customConditions: [LIBRARY_CONDITION, "node"],
  allowJs: true,
  resolveJsonModule: true,
  // The code is wanted, not its declarations.
  noDtsResolution: true,
};

const RESOLVING_HOST: ts.ModuleResolutionHost = {
  ...ts.sys,
  fileExists: (file) => ts.sys.fileExists(file.replace(/(?<=\.ya?ml)\.json$/, "")),
};

/** An `import`, or a `require`, of `specifier` in the file `importer`. */
export interface ImportRequest {
  specifier: string;
  importer: string;
  isRequire: boolean;
}

type Resolver = (request: ImportRequest) => ts.ResolvedModuleFull | undefined;

/** What one extraction knows of the disk. */
export class Sources {
  /** Every file that was read. */
  readonly read = new Set<string>();
  readonly #tsconfigs: Tsconfigs;
  /** By the options of a tsconfig. */
  readonly #resolvers = new Map<ts.CompilerOptions, Resolver>();
  readonly #texts = new Map<string, string>();
  /** By folder, specifier and kind of request. */
  readonly #found = new Map<string, string | undefined>();
  readonly #imports: { request: ImportRequest; file: string | undefined }[] = [];
  readonly #realPaths = new Map<string, string>();
  /** The DAG files, by their real paths. */
  readonly #entries: Map<string, string>;

  constructor(
    private readonly parsed: ParsedFiles,
    private readonly root: string,
    readonly packages: PackageFiles,
    entries: readonly string[],
  ) {
    this.#entries = new Map(entries.map((file) => [this.realPathOf(file), path.normalize(file)]));
    this.#tsconfigs = new Tsconfigs(root, (file) => this.read.add(file));
  }

  /** The options of the file's own tsconfig. */
  optionsOf(file: string): ts.CompilerOptions {
    return this.#tsconfigs.optionsOf(this.realPathOf(file));
  }

  /** Where a file lies for Node and for the bundler, which both follow symbolic links. */
  realPathOf(file: string): string {
    if (!this.#realPaths.has(file))
      this.#realPaths.set(file, ts.sys.fileExists(file) ? realpathSync.native(file) : file);
    return this.#realPaths.get(file)!;
  }

  text(file: string): string {
    this.read.add(path.normalize(file));
    this.optionsOf(file); // A later extraction compares them.
    return this.#textOf(file);
  }

  parse(file: string): ParsedFile {
    return this.parsed.get(file, this.text(file));
  }

  /** The source file that an import names, or nothing if it is a package's built code or does not exist. */
  resolve(request: ImportRequest): string | undefined {
    const file = this.#moduleOf(request);
    // A link that is pointed elsewhere makes the build out of date.
    if (file) this.read.add(this.#find(request)!);
    this.#imports.push({ request, file });
    return file;
  }

  /** The real path of what `resolve` would give. */
  locate(request: ImportRequest): string | undefined {
    const file = this.#find(request);
    return file && this.realPathOf(file);
  }

  /** Whether a relative import names a file of another kind, such as a template, or one that only declares types. */
  exists(specifier: string, importer: string): boolean {
    const file = path.resolve(path.dirname(this.realPathOf(importer)), specifier);
    return [file, file.replace(/(\.js)?$/, ".d.ts")].some((each) => ts.sys.fileExists(each));
  }

  /** The files that `earlier` read, without those that are `spent` or have changed, and all that import one of these. */
  unchangedSince(earlier: Sources, spent: Iterable<string>): Set<string> {
    const files = [...earlier.read].filter((file) => earlier.#texts.has(file));
    const hasChanged = (file: string): boolean =>
      !ts.sys.fileExists(file) ||
      this.#textOf(file) !== earlier.#texts.get(file) ||
      !isDeepStrictEqual(this.optionsOf(file), earlier.optionsOf(file));
    const changed = new Set([...spent, ...files.filter(hasChanged)]);
    const importers = new Map<string | undefined, string[]>();
    for (const { request, file } of earlier.#imports) {
      const importer = path.normalize(request.importer);
      if (this.#moduleOf(request) !== file) changed.add(importer);
      if (!importers.has(file)) importers.set(file, []);
      importers.get(file)!.push(importer);
    }
    for (const file of changed) for (const importer of importers.get(file) ?? []) changed.add(importer);
    return new Set(files.filter((file) => !changed.has(file)));
  }

  #textOf(file: string): string {
    if (!this.#texts.has(file)) this.#texts.set(file, readText(file));
    return this.#texts.get(file)!;
  }

  /** A file is one module, whichever links lead to it. */
  #moduleOf(request: ImportRequest): string | undefined {
    const file = this.locate(request);
    return file && (this.#entries.get(file) ?? file);
  }

  #find(request: ImportRequest): string | undefined {
    const importer = this.realPathOf(request.importer);
    const key = `${path.dirname(importer)}\0${request.specifier}\0${request.isRequire}`;
    if (!this.#found.has(key)) this.#found.set(key, this.#search({ ...request, importer }));
    return this.#found.get(key);
  }

  #search(request: ImportRequest): string | undefined {
    const { specifier, importer } = request;
    if (isBuiltin(specifier)) return undefined;
    // TypeScript finds no YAML, so `RESOLVING_HOST` offers each such file as JSON.
    if (YAML_FILE.test(specifier)) {
      const file = this.#search({ ...request, specifier: `${specifier}.json` })?.slice(0, -".json".length);
      if (file) return file;
    }
    const found = this.#resolverOf(importer)(request);
    // TypeScript does not try `.json`, which `require` takes before a folder's index.
    const isIndex = found && path.parse(found.resolvedFileName).name === "index" && !/index[^/]*$/.test(specifier);
    if ((!found || (isIndex && request.isRequire)) && /^\.\.?\//.test(specifier)) {
      const json = path.resolve(path.dirname(importer), `${specifier}.json`);
      if (ts.sys.fileExists(json)) return json;
    }
    if (!found) return undefined;
    const file = path.normalize(found.resolvedFileName);
    if (!found.isExternalLibraryImport || specifier.startsWith(".") || file.endsWith(".json")) return file;
    const isLinkedSource = /\.[cm]?tsx?$/.test(file) && !file.split(path.sep).includes("node_modules");
    return isLinkedSource || this.#isLibrary(file) ? file : undefined;
  }

  /** Whether the package that holds this file has the exports condition. */
  #isLibrary(file: string): boolean {
    for (let folder = path.dirname(file); folder !== path.dirname(folder); folder = path.dirname(folder)) {
      const text = ts.sys.readFile(path.join(folder, "package.json"));
      const { name, exports = {} } = JSON.parse(text ?? "{}") as { name?: string; exports?: unknown };
      if (name) return JSON.stringify(exports).includes(`"${LIBRARY_CONDITION}":`);
    }
    return false;
  }

  #resolverOf(file: string): Resolver {
    const own = this.optionsOf(file);
    if (!this.#resolvers.has(own)) {
      const options = { ...own, ...RESOLVING };
      const cache = ts.createModuleResolutionCache(this.root, (name) => name, options);
      this.#resolvers.set(own, ({ specifier, importer, isRequire }) => {
        const mode = isRequire ? ts.ModuleKind.CommonJS : undefined;
        return ts.resolveModuleName(specifier, importer, options, RESOLVING_HOST, cache, undefined, mode)
          .resolvedModule;
      });
    }
    return this.#resolvers.get(own)!;
  }
}

export interface ParsedFile {
  source: ts.SourceFile;
  syntaxErrors: readonly ts.DiagnosticWithLocation[];
}

/** The syntax trees, which outlive an extraction. */
export class ParsedFiles {
  private readonly project = new Project({
    useInMemoryFileSystem: true,
    skipLoadingLibFiles: true,
    compilerOptions: { allowJs: true },
  });

  get(file: string, text: string): ParsedFile {
    let wrapper = this.project.getSourceFile(file);
    if (wrapper?.compilerNode.text !== text) {
      wrapper?.forget();
      wrapper = this.project.createSourceFile(file, text, { overwrite: true });
    }
    const source = wrapper!.compilerNode as ts.SourceFile & { parseDiagnostics: ts.DiagnosticWithLocation[] };
    return { source, syntaxErrors: source.parseDiagnostics };
  }
}
