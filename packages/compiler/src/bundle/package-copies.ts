/**
 * Copies a library of many small modules, such as zod, into the build as one module, which a task's process loads in a
 * third of the time. A package is copied only if nothing could tell the copy from the original.
 */
import { isBuiltin } from "node:module";
import path from "node:path";
import { COPIES_FOLDER } from "@taskflow/sdk/bundle";
import { packageFolder, type PackageJson, readPackageJson } from "../project-files.js";
import type { BuildFiles } from "../types.js";
import { callEsbuild } from "./esbuild.js";
import type { UsedPackage } from "./packages-plugin.js";

const FEWEST_MODULES = 10;
const MOST_BYTES = 2 << 20;
/** What depends on where a module lies. */
const KNOWS_ITS_PLACE = /\bimport\s*[.(]|\b__(?:dirname|filename|require)\b|\bcreateRequire\b/;

export class PackageCopies {
  /** By the package's folder, version and entries. */
  private readonly made = new Map<string, Promise<BuildFiles | undefined>>();

  /** The files of each copy, by the package's name. */
  async of(used: readonly UsedPackage[]): Promise<Map<string, BuildFiles>> {
    const copies = new Map<string, BuildFiles>();
    let needed: Set<string> | undefined;
    for (const name of new Set(used.map((each) => each.name).sort())) {
      const uses = used.filter((each) => each.name === name);
      if (!uses.every(({ entry, nested }) => entry && !nested)) continue;
      const { folder } = uses[0]!;
      const json = jsonOf(folder);
      if ((json.sideEffects ?? true) === true || dependenciesOf(json).length > 0) continue;
      // A package that imports this one must get the same instance as the project.
      if ((needed ??= neededBy(used)).has(name)) continue;
      const entries = [...new Map(uses.map(({ entry }) => [entry!.subpath, entry!.file]))];
      entries.sort(([a], [b]) => (a < b ? -1 : 1));
      const key = JSON.stringify([folder, json.version, entries]);
      if (!this.made.has(key)) this.made.set(key, copy(name, folder, json, entries));
      const files = await this.made.get(key);
      if (files) copies.set(name, files);
    }
    return copies;
  }
}

const jsonOf = (folder: string): PackageJson => readPackageJson(path.join(folder, "package.json"));

function dependenciesOf({ dependencies, optionalDependencies, peerDependencies }: PackageJson): string[] {
  return Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies });
}

/** The names of all that the used packages depend on, however indirectly. In a task, Taskflow itself imports none. */
function neededBy(used: readonly UsedPackage[]): Set<string> {
  const names = new Set<string>();
  const folders = new Set(used.filter(({ name }) => name !== "taskflow-ts").map(({ folder }) => folder));
  for (const folder of folders) {
    for (const name of dependenciesOf(jsonOf(folder))) {
      names.add(name);
      const found = name === "taskflow-ts" ? undefined : packageFolder(folder, name);
      if (found) folders.add(found);
    }
  }
  return names;
}

async function copy(
  name: string,
  folder: string,
  { version }: PackageJson,
  entries: [subpath: string, file: string][],
): Promise<BuildFiles | undefined> {
  const result = await callEsbuild((esbuild) =>
    esbuild.build({
      absWorkingDir: folder,
      entryPoints: entries.map(([, file], position) => ({ in: file, out: String(position) })),
      outdir: "copy",
      write: false,
      metafile: true,
      bundle: true,
      splitting: true,
      packages: "external",
      format: "esm",
      platform: "node",
      conditions: [],
      tsconfigRaw: {},
      ignoreAnnotations: true,
      keepNames: true,
      minifyWhitespace: true,
      minifySyntax: true,
      lineLimit: 500,
      logLevel: "silent",
    }),
  ).catch(() => undefined); // Node may well load what esbuild cannot bundle.
  if (!result) return undefined;
  const { outputFiles, metafile } = result;
  const imports = Object.values(metafile.outputs).flatMap((output) => output.imports);
  const importsPackages = imports.some((to) => to.external && !isBuiltin(to.path));
  const bytes = outputFiles.reduce((sum, { contents }) => sum + contents.length, 0);
  if (Object.keys(metafile.inputs).length < FEWEST_MODULES || bytes > MOST_BYTES || importsPackages) return undefined;
  if (outputFiles.some(({ text }) => KNOWS_ITS_PLACE.test(text))) return undefined;

  const exports = Object.fromEntries(entries.map(([subpath], position) => [subpath, `./${position}.js`]));
  const place = `${COPIES_FOLDER}/${name}`;
  return new Map<string, Uint8Array | string>([
    [`${place}/package.json`, JSON.stringify({ name, version, type: "module", exports })],
    ...outputFiles.map((file) => [`${place}/${path.basename(file.path)}`, file.contents] as const),
  ]);
}
