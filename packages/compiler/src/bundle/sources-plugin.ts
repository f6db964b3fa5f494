import { existsSync } from "node:fs";
import path from "node:path";
import type { Loader, Plugin } from "esbuild";
import type { Diagnostic } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import { isInstalled, readText, statOf } from "../project-files.js";
import { LOADS_BY_COMPUTED_NAME, META, STARTS_THREADS } from "./injected-names.js";

export interface SourcesOptions {
  root: string;
  /** JavaScript that gives the project's root when the code runs. */
  rootExpression: string;
  /** Gives a file's text with the imports rewritten that esbuild would resolve wrongly. */
  redirect?(file: string, text: string): string;
  /** Statements to add to a file. */
  additions(file: string): string;
  /** Whether wiring has read a file. */
  isDagCode(file: string): boolean;
  /** Told of each file or folder that decides what is bundled, besides the bundled files. */
  onInput(file: string): void;
  /** Told of each binary file that bundled code opens, which must travel with it. */
  onAsset(file: string): void;
  /** Told of a thread's entry. Gives the name of its compiled file in the bundle, or nothing to leave it alone. */
  onThread(file: string): string | undefined;
  onWarning(warning: Diagnostic): void;
  /** Told of the text that is compiled for a file, before `deferSchemas`. */
  onText?(file: string, text: string): void;
}

const NAMESPACE = "source-place";
const ASKS_FOR_PLACE = /__dirname|__filename|import\s*\.\s*meta|require\s*\.\s*resolve|__taskflowMeta/;
/** A literal that names WebAssembly, a native addon or the schema of a generated Prisma client. */
const NAMES_ASSET = /(?<=["'`]\/?)[\w.@-][\w./@-]*\.(?:wasm|node|prisma)(?=["'`])/g;
const IMPORTS_ZOD = /from\s*["']zod["']/;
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
export function sourcesPlugin(options: SourcesOptions): Plugin {
  const { root, rootExpression, additions, isDagCode, onAsset } = options;
  const told = (file: string, text: string): string => (options.onText?.(file, text), text);
  const rewritten = new Map<string, { from: string; to: string }>();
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
      build.onLoad({ filter: /\.node$/, namespace: "file" }, ({ path: file }) => {
        onAsset(file);
        return { contents: `process.dlopen(module, require("taskflow:place").default.filename);` };
      });
      build.onLoad({ filter: /\.(?:[cm]?[jt]s|[jt]sx)$/, namespace: "file" }, async ({ path: file }) => {
        // To TypeScript and to wiring, `./x.js` means `x.ts`. esbuild takes an `x.js` that `tsc` has left beside it.
        const original = file.replace(/js$/, "ts");
        if (original !== file && !isInstalled(root, file) && existsSync(original) && !isDagCode(file))
          return { contents: told(file, standIn(path.basename(original))) };
        let text = readText(file);
        if (LOADS_BY_COMPUTED_NAME.test(text) || STARTS_THREADS.test(text) || text.includes("createRequire"))
          text = (await import("./run-time-loads.js")).rewriteLoads(file, text, options);
        text = options.redirect?.(file, text) ?? text;
        // Imports are hoisted, so one at the end leaves every line and column where it was.
        const place = ASKS_FOR_PLACE.test(text) ? `\n;import ${META} from "taskflow:place";` : "";
        for (const name of place ? (text.match(NAMES_ASSET) ?? []) : []) {
          const asset = path.resolve(path.dirname(file), name);
          if (statOf(asset)?.isFile()) onAsset(asset);
        }
        // An ES module has no `module`. Any object will do, as a task's file is never the main script.
        const needsModule = ASKS_IF_MAIN.test(text) && !EXPORTS_AS_COMMONJS.test(text);
        const main = needsModule ? '\n;import module from "taskflow:place";' : "";
        const loader = path.extname(file).replace(/^\.[cm]?/, "") as Loader;
        const contents = told(file, text + place + main + additions(file));
        if (!isDagCode(file) || !IMPORTS_ZOD.test(text)) return { contents, loader };
        if (rewritten.get(file)?.from !== contents) {
          const { deferSchemas } = await import("./deferred-schemas.js");
          rewritten.set(file, { from: contents, to: deferSchemas(file, contents) });
        }
        return { contents: rewritten.get(file)!.to, loader };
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

/** `load` and `require` are for what the bundle does not hold, and prefer the build's copy of a file. */
function placeModule(rootExpression: string, file: string): string {
  return `
    import { createRequire } from "node:module";
    import path from "node:path";
    import { fileURLToPath, pathToFileURL } from "node:url";
    const filename = path.resolve(${rootExpression}, ${JSON.stringify(file)});
    const url = pathToFileURL(filename).href;
    const requireHere = createRequire(filename);
    const isUrl = (specifier) => /^(?:\\.{0,2}\\/|\\w+:)/.test(specifier);
    const resolve = (specifier) =>
      isUrl(specifier) ? new URL(specifier, url).href : pathToFileURL(requireHere.resolve(specifier)).href;
    const copyOf = (file) => globalThis[Symbol.for("taskflow.projectFiles")]?.locate(file) ?? file;
    const load = async (specifier, options) => {
      if (!isUrl(specifier)) {
        return import(specifier, options).catch((error) =>
          /^ERR_(MODULE_NOT_FOUND|PACKAGE_PATH_NOT_EXPORTED)$/.test(error.code) ? import(resolve(specifier), options) : Promise.reject(error));
      }
      const target = new URL(specifier, url);
      const copy = target.protocol === "file:" && pathToFileURL(copyOf(fileURLToPath(target))) + target.search;
      return import(copy || target.href, options);
    };
    export default {
      url, filename, dirname: path.dirname(filename), main: false, resolve, requireResolve: requireHere.resolve, load,
      require: (name) => requireHere(/^[./]/.test(name) ? copyOf(path.resolve(filename, "..", name)) : name),
    };`;
}
