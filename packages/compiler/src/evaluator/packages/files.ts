/**
 * Finds and parses the built JavaScript of packages.
 *
 * A package's exports are unknown until a graph turns out to need one of them. The package is then *wanted*, and the
 * project is evaluated again. So a project pays nothing for the packages that only its tasks use.
 */
import { realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import path from "node:path";
import { ts } from "ts-morph";
import {
  findUp,
  isModuleFolder,
  packageNameOf,
  readPackageJson,
  readText,
  statOf,
  upwards,
} from "../../project-files.js";
import { markPackageFile, type Package } from "./code.js";
import { withShortcuts } from "./shortcuts.js";

/** How many characters of packages one build reads. docs/limits.md states it. */
export const MOST_PACKAGE_TEXT = 10_000_000;

/** How Node resolves an `import` of a package. */
const IMPORTING: ts.CompilerOptions = {
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  customConditions: ["node"],
  allowJs: true,
  noDtsResolution: true,
};

/** Node takes `x.js` even where the package also ships `x.ts`. */
const ONLY_JAVASCRIPT: ts.ModuleResolutionHost = {
  ...ts.sys,
  fileExists: (file) => !/\.[cm]?tsx?$/.test(file) && ts.sys.fileExists(file),
};

export class PackageFiles {
  /** The names of the packages to interpret. */
  readonly wanted = new Set<string>();
  /** What has been read, the package.json files included. */
  readonly #texts = new Map<string, string>();
  readonly #sources = new Map<string, ts.SourceFile | undefined>();
  /** By folder. */
  readonly #owners = new Map<string, Package>();
  /** The real folder that each link in a node_modules leads to. */
  readonly #folders = new Map<string, string>();
  #size = 0;

  /** The files that a build depends on. */
  get read(): string[] {
    return [...this.#texts.keys(), ...this.#folders.keys()];
  }

  hasChanged(): boolean {
    const isGone = (file: string): boolean => !statOf(file)?.isFile();
    return (
      [...this.#folders].some(([link, folder]) => isGone(link) || realpathSync(path.dirname(link)) !== folder) ||
      [...this.#texts].some(([file, text]) => isGone(file) || readText(file) !== text)
    );
  }

  /** The file that Node loads for a package's own relative import, or for an import of a wanted package. */
  resolve(specifier: string, importer: string, isRequire: boolean): string | undefined {
    if (isBuiltin(specifier)) return undefined;
    if (!/^[.#]/.test(specifier)) {
      const name = packageNameOf(specifier);
      const link =
        this.wanted.has(name) && findUp(path.dirname(importer), path.join("node_modules", name, "package.json"));
      if (!link) return undefined;
      this.#folders.set(link, realpathSync(path.dirname(link)));
    }
    const file = locate(specifier, importer, isRequire);
    return file && /\.([cm]?js|json)$/.test(file) ? file : undefined;
  }

  text(file: string): string {
    if (!this.#texts.has(file)) this.#texts.set(file, readText(file));
    return this.#texts.get(file)!;
  }

  /** Gives nothing if the file does not parse, or would pass `MOST_PACKAGE_TEXT`. */
  parse(file: string): ts.SourceFile | undefined {
    if (!this.#sources.has(file)) this.#sources.set(file, this.#parse(file));
    return this.#sources.get(file);
  }

  ownerOf(file: string): Package {
    const folder = path.dirname(file);
    if (!this.#owners.has(folder)) {
      const manifest = upwards(folder, "package.json").find((each) => statOf(each) && readPackageJson(each).name);
      const { name = "", sideEffects } = JSON.parse(manifest ? this.text(manifest) : "{}") as {
        name?: string;
        sideEffects?: unknown;
      };
      const isInstalled = folder.split(path.sep).includes("node_modules");
      this.#owners.set(folder, { name, isLazy: sideEffects === false, isInstalled });
    }
    return this.#owners.get(folder)!;
  }

  #parse(file: string): ts.SourceFile | undefined {
    const text = this.text(file);
    if (this.#size + text.length > MOST_PACKAGE_TEXT) return undefined;
    this.#size += text.length;
    const owner = this.ownerOf(file);
    const options = { languageVersion: ts.ScriptTarget.Latest, jsDocParsingMode: ts.JSDocParsingMode.ParseNone };
    const source = ts.createSourceFile(file, withShortcuts(owner.name, text), options, true, ts.ScriptKind.JS);
    markPackageFile(source, owner);
    return (source as { parseDiagnostics?: unknown[] }).parseDiagnostics?.length ? undefined : source;
  }
}

function locate(specifier: string, importer: string, isRequire: boolean): string | undefined {
  const exact = specifier.startsWith(".") && path.resolve(path.dirname(importer), specifier);
  if (exact && statOf(exact)?.isFile()) return exact;
  if (!isRequire) {
    const { resolvedModule } = ts.resolveModuleName(specifier, importer, IMPORTING, ONLY_JAVASCRIPT);
    return resolvedModule && realpathSync(resolvedModule.resolvedFileName);
  }
  try {
    return createRequire(importer).resolve(specifier);
  } catch {
    return undefined;
  }
}

/** Whether a default import in this file gives all of a CommonJS module even if that sets `__esModule`. */
export function importsAsNode(file: string): boolean {
  return /\.m[jt]s$/.test(file) || (!/\.c[jt]s$/.test(file) && isModuleFolder(path.dirname(file)));
}
