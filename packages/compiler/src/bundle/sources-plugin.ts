import { existsSync } from "node:fs";
import path from "node:path";
import type { Loader, Plugin } from "esbuild";
import { projectPath } from "../diagnostics/span.js";
import { isInstalled, readText } from "../project-files.js";

export interface SourcesOptions {
  root: string;
  /** JavaScript that gives the project's root when the code runs. */
  rootExpression: string;
  /** Statements to add to a file. */
  additions(file: string): string;
  /** Whether wiring has read a file. */
  isDagCode(file: string): boolean;
}

const META = "__taskflowMeta";
const NAMESPACE = "source-place";
const ASKS_FOR_PLACE = /__dirname|__filename|import\s*\.\s*meta|require\s*\.\s*resolve/;
const ASKS_IF_MAIN = /require\.main\s*[!=]==?\s*module\b/;
const EXPORTS_AS_COMMONJS = /\bmodule\.exports\b|\bexports\.\w+\s*=/;

/** For esbuild's `define`: what a file knows of its own place comes from a module that `sourcesPlugin` makes for it. */
export const PLACE_DEFINITIONS: Record<string, string> = {
  "import.meta": META,
  __dirname: `${META}.dirname`,
  __filename: `${META}.filename`,
  "require.resolve": `${META}.requireResolve`,
};

/** Loads source files so that `__dirname`, `import.meta` and the like name the source file, not the bundle. */
export function sourcesPlugin({ root, rootExpression, additions, isDagCode }: SourcesOptions): Plugin {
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
        // To TypeScript and to wiring, `./x.js` means `x.ts`. esbuild takes an `x.js` that `tsc` has left beside it.
        const original = file.replace(/js$/, "ts");
        if (original !== file && !isInstalled(root, file) && existsSync(original) && !isDagCode(file))
          return { contents: standIn(path.basename(original)) };
        const text = readText(file);
        // Imports are hoisted, so one at the end leaves every line and column where it was.
        const place = ASKS_FOR_PLACE.test(text) ? `\n;import ${META} from "taskflow:place";` : "";
        // An ES module has no `module`. Any object will do, as a task's file is never the main script.
        const needsModule = ASKS_IF_MAIN.test(text) && !EXPORTS_AS_COMMONJS.test(text);
        const main = needsModule ? '\n;import module from "taskflow:place";' : "";
        const loader = path.extname(file).replace(/^\.[cm]?/, "") as Loader;
        return { contents: text + place + main + additions(file), loader };
      });
    },
  };
}

/** A module that exports what the file `name` beside it does. */
function standIn(name: string): string {
  const from = JSON.stringify(`./${name}`);
  if (name.endsWith(".cts")) return `module.exports = require(${from});`;
  return `export * from ${from}; import * as original from ${from}; export default original.default;`;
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
