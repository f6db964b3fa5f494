import { existsSync, readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { COPIES_FOLDER } from "@taskflow/sdk/bundle";
import { CARRIED_FOLDER } from "@taskflow/sdk/project-file";

/** The config's `dags` when it has none. */
export const DEFAULT_DAG_PATTERNS: readonly string[] = ["dags/**/*.ts"];

export const MANIFEST_FILE = "manifest.json";
export const TYPES_FILE = "types.d.ts";
const BUILD_FILES = [MANIFEST_FILE, TYPES_FILE];
/** The folders that a build writes. */
export const BUILD_FOLDERS: readonly string[] = ["bundle", "sources", "templates", CARRIED_FOLDER, COPIES_FOLDER];

const NEVER_INCLUDED = ["**/node_modules/**", "**/__pycache__/**"];
/** Packages, declarations and tests. */
export const NEVER_DAGS = ["**/node_modules/**", "**/*.d.{ts,mts,cts}", "**/*.{test,spec,test-d}.*", "**/__tests__/**"];

/** The files that the config's `dags` matches, absolute and in order, without tests, declarations and `outDir`. */
export function findDagFiles(root: string, patterns: readonly string[], outDir: string): string[] {
  return findFiles(root, patterns, NEVER_DAGS, outDir);
}

/** The config's `include`, and the files that it matches. */
export interface Inclusion {
  patterns: readonly string[];
  matched: readonly string[];
}

/** The files that the config's `include` matches, absolute and in order. */
export function findIncluded(root: string, patterns: readonly string[], outDir: string): string[] {
  return patterns.length === 0 ? [] : findFiles(root, patterns, NEVER_INCLUDED, outDir);
}

/** Code in another language, or a template. */
export const SCRIPT_FILE: RegExp = /\.(?:sql|py|sh|r|j2|jinja2?)$/i;

/** Whether a file, or the one that it links to, is named like `.env`, `.env.production` or `production.env`. */
export function isEnvFile(file: string): boolean {
  return namesOf(file).some((name) => /^\.env\.|\.env$/.test(name));
}

/** Whether a file, or the one that it links to, is a `.env` or is named like a private key. */
export function holdsSecrets(file: string): boolean {
  return isEnvFile(file) || namesOf(file).some((name) => /\.(?:pem|key|p12|pfx)$/.test(name));
}

function namesOf(file: string): string[] {
  return [file, ...(existsSync(file) ? [realpathSync.native(file)] : [])].map((each) => path.basename(each));
}

function findFiles(root: string, patterns: readonly string[], ignore: string[], outDir: string): string[] {
  // Every command loads this file, and most search for nothing.
  const { globSync } = createRequire(import.meta.url)("tinyglobby") as typeof import("tinyglobby");
  const built = BUILD_FOLDERS.map((folder) => path.join(outDir, folder, path.sep));
  const isBuilt = (file: string): boolean =>
    built.some((folder) => file.startsWith(folder)) || BUILD_FILES.some((name) => file === path.join(outDir, name));
  return globSync([...patterns], { cwd: root, ignore })
    .sort()
    .map((file) => path.resolve(root, file))
    .filter((file) => !isBuilt(file));
}

/** `name` in `folder` and in each folder above it, nearest first. */
export function upwards(folder: string, name: string): string[] {
  const parent = path.dirname(folder);
  return [path.join(folder, name), ...(parent === folder ? [] : upwards(parent, name))];
}

/** The nearest `name` in or above `folder`. */
export function findUp(folder: string, name: string): string | undefined {
  return upwards(folder, name).find((file) => existsSync(file));
}

/** Nothing if the path leads nowhere, as when a folder on it has become a file. */
export function statOf(file: string): Stats | undefined {
  try {
    return statSync(file, { throwIfNoEntry: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOTDIR") return undefined;
    throw error;
  }
}

/** A file's text, without a byte order mark. */
export function readText(file: string): string {
  return new TextDecoder().decode(readFileSync(file));
}

/** The fields of a package.json that a build looks at. */
export interface PackageJson {
  name?: string;
  version?: string;
  type?: string;
  dependencies?: Record<string, string>;
  optionalDependencies?: object;
  peerDependencies?: object;
  sideEffects?: boolean | string[];
  peerDependenciesMeta?: object;
  gypfile?: boolean;
  scripts?: Record<string, string>;
  exports?: Record<string, { types?: string }>;
}

export function readPackageJson(file: string): PackageJson {
  return JSON.parse(readText(file)) as PackageJson;
}

/** Whether a file belongs to an installed package. */
export function isInstalled(root: string, file: string): boolean {
  return path.relative(root, file).split(path.sep).includes("node_modules");
}

/** The real folder of a package, as Node finds it from `from`. */
export function packageFolder(from: string, name: string): string | undefined {
  const found = findUp(from, path.join("node_modules", name, "package.json"));
  return found && realpathSync(path.dirname(found));
}

/** Whether Node takes the `.js` files of this folder for ES modules. */
export function isModuleFolder(folder: string): boolean {
  const owner = findUp(folder, "package.json");
  return owner !== undefined && readPackageJson(owner).type === "module";
}

/** The tsconfig of the files in a folder: the nearest. As for esbuild, the files of an installed package have none. */
export function tsconfigOf(root: string, folder: string): string | undefined {
  return isInstalled(root, folder) ? undefined : findUp(folder, "tsconfig.json");
}

/** The package that an import names: `@acme/db` for `@acme/db/schema`. */
export function packageNameOf(specifier: string): string {
  return specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
}
