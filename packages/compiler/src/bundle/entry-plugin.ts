/**
 * The bundle's entry, which implements `Bundle`.
 *
 * Code that several DAG files share lies in a chunk of its own, and JavaScript runs a chunk before the code that imports
 * it, whatever the order of the imports in the sources. But esbuild wraps a file that is loaded by `require`, and all
 * that it imports, in functions that are called in the sources' order. So each file is required, from a small chunk
 * that the entry imports, unless a top-level `await` rules that out.
 */
import type { BuildFailure, Plugin } from "esbuild";
import { projectPath } from "../diagnostics/span.js";
import type { Extraction } from "../evaluator/types.js";

/** What the entry offers. */
export interface Entry extends Pick<Extraction, "modules"> {
  configFile: string | undefined;
  /** The files, from the project's root, that cannot be required. */
  awaiting: readonly string[];
}

export const ENTRY_POINT = "taskflow:entry";
const REQUIRING = "requiring";

export function entryPlugin(root: string, current: () => Entry): Plugin {
  return {
    name: "entry",
    setup(build) {
      build.onResolve({ filter: /^taskflow:entry$/ }, () => ({ path: "entry", namespace: "taskflow" }));
      build.onLoad({ filter: /.*/, namespace: "taskflow" }, () => ({
        contents: entryModule(root, current()),
        resolveDir: root,
      }));
      build.onResolve({ filter: /^requiring:/ }, ({ path }) => ({
        path: path.slice(REQUIRING.length + 1),
        namespace: REQUIRING,
      }));
      build.onLoad({ filter: /.*/, namespace: REQUIRING }, ({ path }) => ({
        contents: `export const loaded = require(${JSON.stringify(`./${path}`)});`,
        resolveDir: root,
      }));
    },
  };
}

/** The files that a failed build could not require. */
export function refusedToRequire(failure: unknown): string[] {
  const places = (failure as Partial<BuildFailure>).errors?.map(({ location }) => location?.file ?? "") ?? [];
  return places.filter((file) => file.startsWith(`${REQUIRING}:`)).map((file) => file.slice(REQUIRING.length + 1));
}

function entryModule(root: string, { modules, configFile, awaiting }: Entry): string {
  const load = (file: string): string => {
    const name = projectPath(root, file);
    if (awaiting.includes(name)) return `(await import(${JSON.stringify(`./${name}`)}))`;
    return `(await import(${JSON.stringify(`${REQUIRING}:${name}`)})).loaded`;
  };
  const loaders = [...modules].map(([name, { file }]) => `${JSON.stringify(name)}: async () => ${load(file)},`).sort();
  // A config that assigns to `module.exports` has no `default` when it is required.
  const config = configFile ? `{ const file = ${load(configFile)}; return file.default ?? file; }` : "({})";
  return `
    export const modules = { ${loaders.join("\n")} };
    export const config = async () => ${config};
    export const emailNotifier = async (to) => new (await import("taskflow-ts/operators")).EmailNotifier({ to });`;
}
