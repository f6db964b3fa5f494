import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { installationRoot } from "@taskflow/sdk/installation";
import type { NestedPackage } from "@taskflow/sdk/manifest";
import type { OnResolveArgs, OnResolveResult, Plugin, PluginBuild } from "esbuild";
import { projectPath } from "../diagnostics/span.js";
import {
  findUp,
  isInstalled,
  isModuleFolder,
  packageFolder,
  packageNameOf,
  readPackageJson,
  readText,
  upwards,
} from "../project-files.js";
import { deferredModule, importsByName } from "./deferred-packages.js";

/** A package that stays outside the bundle. */
export interface UsedPackage {
  name: string;
  /** Its real folder. */
  folder: string;
  /** Present if it is imported as an ES module: which export of the package, and the file behind that. */
  entry?: { subpath: string; file: string } | undefined;
  /** Present if the project's root cannot import this copy. */
  nested?: Omit<NestedPackage, "name" | "version"> | undefined;
}

export interface PackagesOptions {
  root: string;
  /** Whether to import packages by their path, for code that runs at once from a folder with no node_modules. */
  byPath: boolean;
  /** Whether wiring has read a file. */
  isDagCode(file: string): boolean;
  onPackage(used: UsedPackage): void;
  /** Told of each file or folder that decides what is bundled, besides the bundled files. */
  onInput(file: string): void;
}

const SELF = "taskflow-ts";
const COMMONJS = "commonjs-package";
/** The suffix of a module of `COMMONJS` that loads its package on first use. */
const DEFERRED = "?deferred";
const NOT_FOR_NODE = /\.(?:[cm]?ts|tsx|json|ya?ml)$/;
const RESOLVING = Symbol("resolving");

/**
 * Leaves installed packages out of the bundle. What is bundled: tsconfig `paths`, linked workspace packages, TypeScript
 * source, and task libraries with those of their own dependencies that are plain JavaScript.
 */
export function packagesPlugin(options: PackagesOptions): Plugin {
  return {
    name: "packages",
    setup(build) {
      const answers = new Map<string, Promise<OnResolveResult | undefined>>();
      build.onStart(() => answers.clear());
      build.onResolve({ filter: /.*/, namespace: COMMONJS }, (args) => ({ path: args.path, external: true }));
      build.onLoad({ filter: /.*/, namespace: COMMONJS }, (args) => ({
        contents: args.suffix ? deferredModule(args.path) : `module.exports = require(${JSON.stringify(args.path)});`,
      }));
      build.onResolve({ filter: /^[^./]/ }, async (args) => {
        if (args.pluginData === RESOLVING || isBuiltin(args.path) || path.isAbsolute(args.path)) return undefined;
        const key = [args.resolveDir, args.kind, args.path].join("\0");
        if (!answers.has(key)) answers.set(key, resolvePackage(build, args, options));
        const answer = await answers.get(key);
        const mustLoad = answer?.suffix && !importsByName(readText(args.importer), args.path);
        return mustLoad ? { ...answer, suffix: "" } : answer;
      });
    },
  };
}

async function resolvePackage(
  build: PluginBuild,
  { path: specifier, kind, resolveDir }: OnResolveArgs,
  options: PackagesOptions,
): Promise<OnResolveResult | undefined> {
  const { root } = options;
  const name = packageNameOf(specifier);
  const external = (file: () => string, asPath: boolean, importedAs = name): string =>
    options.byPath ? (asPath ? file() : pathToFileURL(file()).href) : importedAs + specifier.slice(name.length);
  const required = kind === "require-call" || kind === "require-resolve";
  if (name === SELF) {
    options.onPackage({ name, folder: installationRoot });
    const file = (): string => createRequire(path.join(installationRoot, "package.json")).resolve(specifier);
    return { path: external(file, required), external: true };
  }

  const installed = packageFolder(resolveDir, name);
  // Params are written with zod, so a project that has not installed it uses ours.
  const folder = installed ?? (name === "zod" ? packageFolder(installationRoot, name) : undefined);
  if (folder === undefined) return undefined;
  // An upgrade under pnpm leaves the old folder as it was, and moves the link that this path goes through.
  const link = findUp(resolveDir, path.join("node_modules", name, "package.json"));
  options.onInput(link ?? path.join(root, "node_modules", name, "package.json"));
  if (isLinked(folder)) return undefined;
  const from = installed ? resolveDir : installationRoot;
  const { path: file, sideEffects } = await build.resolve(specifier, { kind, resolveDir: from, pluginData: RESOLVING });
  if (!file.startsWith(folder + path.sep) || NOT_FOR_NODE.test(file) || options.isDagCode(file)) return undefined;

  const isNested = installed !== undefined && installed !== packageFolder(root, name);
  if (isNested && isInstalled(root, resolveDir) && isPlainJavaScript(folder)) return undefined;
  const nested = isNested ? nestedIn(root, resolveDir, name) : undefined;
  const entry = required || isCommonJs(file) ? undefined : { subpath: `.${specifier.slice(name.length)}`, file };
  options.onPackage({ name, folder, nested, entry });
  // Node cannot see every named export of CommonJS, nor does it honour `__esModule` as a CommonJS project expects.
  if (kind === "import-statement" && isCommonJs(file)) {
    const suffix = sideEffects || options.byPath ? "" : DEFERRED;
    return { path: external(() => file, true, nested?.importedAs), namespace: COMMONJS, suffix };
  }
  return { path: external(() => file, required, nested?.importedAs), external: true };
}

/** Whether a package's real folder is one that people edit, as that of a workspace is. */
function isLinked(folder: string): boolean {
  return !folder.split(path.sep).includes("node_modules");
}

/** Whether nothing in a package's manifest points to native code, or to packages that it loads only if they are there. */
function isPlainJavaScript(folder: string): boolean {
  const { optionalDependencies, peerDependenciesMeta, gypfile, scripts } = readPackageJson(
    path.join(folder, "package.json"),
  );
  return !(optionalDependencies || peerDependenciesMeta || gypfile || scripts?.install || scripts?.postinstall);
}

/** How a machine finds the package `name` that code in `importer` imports. */
function nestedIn(root: string, importer: string, name: string): NonNullable<UsedPackage["nested"]> {
  const owner = upwards(importer, "package.json").find((file) => existsSync(file) && readPackageJson(file).name);
  const from = projectPath(root, owner ? path.dirname(owner) : importer) || ".";
  // Two workspaces may each have their own version.
  const importedAs = `${name}~${createHash("sha256").update(from).digest("hex").slice(0, 8)}`;
  return { importedAs, from, dependent: owner && readPackageJson(owner).name };
}

function isCommonJs(file: string): boolean {
  return file.endsWith(".js") ? !isModuleFolder(path.dirname(file)) : !file.endsWith(".mjs");
}
