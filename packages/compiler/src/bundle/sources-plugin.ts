import path from "node:path";
import type { Loader, Plugin } from "esbuild";
import { projectPath } from "../diagnostics/span.js";
import { readText } from "../project-files.js";

export interface SourcesOptions {
  root: string;
  /** JavaScript that gives the project's root when the code runs. */
  rootExpression: string;
  /** Statements to add to a file. */
  additions(file: string): string;
}

const META = "__taskflowMeta";
const NAMESPACE = "source-place";
const ASKS_FOR_PLACE = /__dirname|__filename|import\s*\.\s*meta|require\s*\.\s*resolve/;

/** For esbuild's `define`: what a file knows of its own place comes from a module that `sourcesPlugin` makes for it. */
export const PLACE_DEFINITIONS: Record<string, string> = {
  "import.meta": META,
  __dirname: `${META}.dirname`,
  __filename: `${META}.filename`,
  "require.resolve": `${META}.requireResolve`,
};

/** Loads source files so that `__dirname`, `import.meta` and the like name the source file, not the bundle. */
export function sourcesPlugin({ root, rootExpression, additions }: SourcesOptions): Plugin {
  return {
    name: "sources",
    setup(build) {
      build.onResolve({ filter: /^taskflow:place$/ }, ({ importer }) => ({
        path: projectPath(root, importer),
        namespace: NAMESPACE,
      }));
      build.onLoad({ filter: /.*/, namespace: NAMESPACE }, (args) => ({
        contents: placeModule(rootExpression, args.path),
      }));
      build.onLoad({ filter: /\.(?:[cm]?[jt]s|[jt]sx)$/, namespace: "file" }, ({ path: file }) => {
        const text = readText(file);
        // Imports are hoisted, so one at the end leaves every line and column where it was.
        const place = ASKS_FOR_PLACE.test(text) ? `\n;import ${META} from "taskflow:place";` : "";
        const loader = path.extname(file).replace(/^\.[cm]?/, "") as Loader;
        return { contents: text + place + additions(file), loader };
      });
    },
  };
}

function placeModule(rootExpression: string, file: string): string {
  return `
    import { createRequire } from "node:module";
    import path from "node:path";
    import { pathToFileURL } from "node:url";
    const filename = path.resolve(${rootExpression}, ${JSON.stringify(file)});
    const url = pathToFileURL(filename).href;
    const requireResolve = createRequire(filename).resolve;
    const resolve = (specifier) =>
      /^(?:\\.{0,2}\\/|\\w+:)/.test(specifier) ? new URL(specifier, url).href : pathToFileURL(requireResolve(specifier)).href;
    export default { url, filename, dirname: path.dirname(filename), main: false, resolve, requireResolve };`;
}
