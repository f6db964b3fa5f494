/** Keeps the DAGs of broken files in a build of the other files, as they were when they last built. */
import { existsSync } from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { buildHash, filesHash } from "@taskflow/sdk/build-hash";
import { BUNDLE_ENTRY } from "@taskflow/sdk/bundle";
import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";
import { carriedPaths } from "@taskflow/sdk/project-file";
import { MANIFEST_FILE, TYPES_FILE } from "../project-files.js";
import type { BuildOutput } from "../types.js";
import { manifestText } from "./assemble.js";

/** Files that may differ between two builds without changing what a DAG does. */
const MAY_DIFFER = /^(?:sources\/|manifest\.json$|types\.d\.ts$|bundle\/index\.mjs(?:\.map)?$)/;

export class LastGood {
  /** By DAG id, the last build that compiled it. */
  private readonly builds = new Map<string, BuildOutput>();

  constructor(private readonly root: string) {}

  /** Records a build of the whole project. */
  reset(output: BuildOutput): void {
    this.builds.clear();
    for (const { id } of output.manifest.dags) this.builds.set(id, output);
  }

  /** Records a build that lacks the files `leftOut`, and gives it with those of their earlier DAGs that fit into it. */
  complete(output: BuildOutput, leftOut: readonly string[]): BuildOutput {
    const earlier = new Map(this.builds);
    this.reset(output);
    let whole = output;
    for (const old of new Set(earlier.values())) {
      const isWanted = ({ id, classes }: DagManifest): boolean =>
        earlier.get(id) === old && !this.builds.has(id) && classes.some(({ module }) => leftOut.includes(module));
      const dags = old.manifest.dags.filter(isWanted);
      for (const { id } of dags) this.builds.set(id, old);
      if (dags.length > 0 && this.fits(old, whole)) whole = merge(whole, old, dags);
    }
    return whole;
  }

  /** Whether one worker can serve both: they must agree on the config and on every file of the project that they hold. */
  private fits(old: BuildOutput, now: BuildOutput): boolean {
    const agree = (a: object = {}, b: object = {}): boolean =>
      Object.entries(a).every(([key, value]) => !(key in b) || isDeepStrictEqual(value, Reflect.get(b, key)));
    const [before, after] = [old.manifest, now.manifest];
    return (
      isDeepStrictEqual(before.config, after.config) &&
      agree(before.packages, after.packages) &&
      agree(before.carried?.listings, after.carried?.listings) &&
      agree(before.carried?.kinds, after.carried?.kinds) &&
      carriedPaths(before.files).every((name) => existsSync(path.resolve(this.root, name))) &&
      [...old.files].every(
        ([name, content]) =>
          MAY_DIFFER.test(name) || !now.files.has(name) || isDeepStrictEqual(content, now.files.get(name)),
      )
    );
  }
}

/** Adds `dags` of the `old` build. Chunks are named by their content, so both bundles share a folder under a new entry. */
function merge(now: BuildOutput, old: BuildOutput, dags: readonly DagManifest[]): BuildOutput {
  const files = new Map([...old.files, ...now.files]);
  const moveEntry = ({ manifest, files: own }: BuildOutput): string => {
    files.set(`bundle/entry-${manifest.hash}.mjs`, own.get(BUNDLE_ENTRY)!);
    return `"./entry-${manifest.hash}.mjs"`;
  };
  const [nowEntry, oldEntry] = [moveEntry(now), moveEntry(old)];
  const prefix = `${old.manifest.hash}:`;
  files.set(
    BUNDLE_ENTRY,
    `import { modules as now } from ${nowEntry};
import { modules as old } from ${oldEntry};
export * from ${nowEntry};
export const modules = { ...now };
for (const name in old) modules["${prefix}" + name] = old[name];
`,
  );
  files.delete(`${BUNDLE_ENTRY}.map`);

  const [before, after] = [old.manifest, now.manifest];
  const nested = [...(before.nestedPackages ?? []), ...(after.nestedPackages ?? [])];
  const manifest: Manifest = {
    ...after,
    hash: "",
    packages: { ...before.packages, ...after.packages },
    nestedPackages: [...new Map(nested.map((each) => [each.importedAs, each])).values()],
    carried: (before.carried ?? after.carried) && {
      ...after.carried,
      executable: [...(before.carried?.executable ?? []), ...(after.carried?.executable ?? [])],
      listings: { ...before.carried?.listings, ...after.carried?.listings },
      kinds: { ...before.carried?.kinds, ...after.carried?.kinds },
    },
    filesHash: filesHash(files),
    files: [...files.keys()].filter((name) => name !== MANIFEST_FILE && name !== TYPES_FILE).sort(),
    dags: [
      ...after.dags,
      ...dags.map((dag) => ({ ...dag, classes: dag.classes.map((ref) => ({ ...ref, module: prefix + ref.module })) })),
    ],
  };
  manifest.hash = buildHash(manifest, files);
  return { manifest, files: files.set(MANIFEST_FILE, manifestText(manifest)) };
}
