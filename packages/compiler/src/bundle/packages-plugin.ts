import { createRequire, isBuiltin } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { installationRoot } from "@taskflow/sdk/installation";
import type { OnResolveArgs, OnResolveResult, Plugin, PluginBuild } from "esbuild";
import { isModuleFolder, packageFolder } from "../project-files.js";

export interface PackagesOptions {
  root: string;
  /** Whether to import packages by their path, for code that runs at once from a folder with no node_modules. */
  byPath: boolean;
  /** Whether a file of an installed package holds DAG code, which a run must keep. */
  isDagCode(file: string): boolean;
  /** Told of each package that stays outside the bundle. */
  onPackage(name: string, folder: string): void;
}

const SELF = "taskflow-ts";
const COMMONJS = "commonjs-package";
const NOT_FOR_NODE = /\.(?:[cm]?ts|tsx|json)$/;
const RESOLVING = Symbol("resolving");

/**
 * Leaves out the packages that a worker will find from the project's root. All else is bundled: tsconfig `paths`, task
 * libraries, TypeScript source, and a package that only another package or workspace can reach.
 */
export function packagesPlugin(options: PackagesOptions): Plugin {
  return {
    name: "packages",
    setup(build) {
      const answers = new Map<string, Promise<OnResolveResult | undefined>>();
      build.onStart(() => answers.clear());
      build.onResolve({ filter: /.*/, namespace: COMMONJS }, (args) => ({ path: args.path, external: true }));
      build.onLoad({ filter: /.*/, namespace: COMMONJS }, (args) => ({
        contents: `module.exports = require(${JSON.stringify(args.path)});`,
      }));
      build.onResolve({ filter: /^[^./]/ }, (args) => {
        if (args.pluginData === RESOLVING || isBuiltin(args.path) || path.isAbsolute(args.path)) return undefined;
        const key = [args.resolveDir, args.kind, args.path].join("\0");
        if (!answers.has(key)) answers.set(key, resolvePackage(build, args, options));
        return answers.get(key);
      });
    },
  };
}

async function resolvePackage(
  build: PluginBuild,
  { path: specifier, kind, resolveDir }: OnResolveArgs,
  options: PackagesOptions,
): Promise<OnResolveResult | undefined> {
  const name = specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
  const external = (file: () => string, asPath: boolean): string =>
    options.byPath ? (asPath ? file() : pathToFileURL(file()).href) : specifier;
  const required = kind === "require-call" || kind === "require-resolve";
  if (name === SELF) {
    options.onPackage(name, installationRoot);
    const file = (): string => createRequire(path.join(installationRoot, "package.json")).resolve(specifier);
    return { path: external(file, required), external: true };
  }

  const inProject = packageFolder(options.root, name);
  // Params are written with zod, so a project that has not installed it uses ours.
  const folder = inProject ?? (name === "zod" ? packageFolder(installationRoot, name) : undefined);
  if (folder === undefined) return undefined;
  const from = inProject ? resolveDir : installationRoot;
  const { path: file } = await build.resolve(specifier, { kind, resolveDir: from, pluginData: RESOLVING });
  if (!file.startsWith(folder + path.sep) || NOT_FOR_NODE.test(file) || options.isDagCode(file)) return undefined;

  options.onPackage(name, folder);
  // Node cannot see every named export of CommonJS, nor does it honour `__esModule` as a CommonJS project expects.
  if (kind === "import-statement" && isCommonJs(file)) return { path: external(() => file, true), namespace: COMMONJS };
  return { path: external(() => file, required), external: true };
}

function isCommonJs(file: string): boolean {
  return file.endsWith(".js") ? !isModuleFolder(path.dirname(file)) : !file.endsWith(".mjs");
}
