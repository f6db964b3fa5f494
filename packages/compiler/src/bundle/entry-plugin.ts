/**
 * The bundle's entry, which implements `Bundle`.
 *
 * Code that several DAG files share lies in a chunk of its own, and JavaScript runs a chunk before the code that imports
 * it, whatever the order of the imports in the sources. But esbuild wraps a file that is loaded by `require`, and all
 * that it imports, in functions that are called in the sources' order. So one module requires each file, unless a
 * top-level `await` rules that out. That module counts as having no effects, and is itself left out of the bundle.
 */
import type { BuildFailure, Plugin } from "esbuild";
import { projectPath } from "../diagnostics/span.js";
import type { Extraction } from "../evaluator/types.js";

/** What the entry offers. */
export interface Entry extends Pick<Extraction, "modules"> {
  configFile: string | undefined;
  /** The files that cannot be required, as `refusedToRequire` gives them. */
  awaiting: readonly string[];
}

export const ENTRY_POINT = "taskflow:entry";
/** Gives the project's root. The entry evaluates it first, so a task's `chdir` cannot change it. */
export const ROOT_EXPRESSION = '(globalThis[Symbol.for("taskflow.root")] ??= process.cwd())';
const REQUIRING = "taskflow:requiring";

export function entryPlugin(root: string, current: () => Entry): Plugin {
  return {
    name: "entry",
    setup(build) {
      build.onResolve({ filter: /^taskflow:(?:entry|requiring)$/ }, ({ path }) => ({
        path: path.slice("taskflow:".length),
        namespace: "taskflow",
        sideEffects: path === ENTRY_POINT,
      }));
      build.onLoad({ filter: /.*/, namespace: "taskflow" }, ({ path }) => ({
        contents: (path === "entry" ? entryModule : requiringModule)(root, current()),
        resolveDir: root,
      }));
    },
  };
}

/** The files that a failed build could not require, as they are written in the code. */
export function refusedToRequire(failure: unknown): string[] {
  const places = (failure as Partial<BuildFailure>).errors?.flatMap(({ location }) => location ?? []) ?? [];
  return places.filter(({ file }) => file === REQUIRING).map(({ lineText }) => lineText.slice("require(".length, -1));
}

function specifierOf(root: string, file: string): string {
  return JSON.stringify(`./${projectPath(root, file)}`);
}

function requiringModule(root: string, { modules, configFile, awaiting }: Entry): string {
  return [...[...modules.values()].map(({ file }) => file), ...(configFile ? [configFile] : [])]
    .map((file) => specifierOf(root, file))
    .filter((specifier) => !awaiting.includes(specifier))
    .map((specifier) => `require(${specifier})`)
    .sort()
    .join("\n");
}

function entryModule(root: string, { modules, configFile }: Entry): string {
  const load = (file: string): string => `import(${specifierOf(root, file)})`;
  const loaders = [...modules].map(([name, { file }]) => `${JSON.stringify(name)}: () => ${load(file)},`).sort();
  return `
    import "${REQUIRING}";
    ${ROOT_EXPRESSION};
    export const modules = { ${loaders.join("\n")} };
    export const config = async () => ${configFile ? `(await ${load(configFile)}).default` : "({})"};
    export const emailNotifier = async (to) => new (await import("taskflow-ts/operators")).EmailNotifier({ to });`;
}
