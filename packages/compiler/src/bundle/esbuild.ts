import { createRequire } from "node:module";
import path from "node:path";
import type * as Esbuild from "esbuild";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type Span } from "../diagnostics/diagnostic.js";
import { goEnvironment } from "../go-environment.js";
import { readText } from "../project-files.js";
import { BUNDLE_URL } from "./injected-names.js";
import { packagesPlugin, type PackagesOptions } from "./packages-plugin.js";
import { PLACE_DEFINITIONS, sourcesPlugin, type SourcesOptions } from "./sources-plugin.js";
import { yamlPlugin } from "./yaml-plugin.js";

/** Makes a call of esbuild. The first starts its process, which inherits `process.env`. */
export function callEsbuild<T>(call: (esbuild: typeof Esbuild) => T): T {
  // `import()` would first scan all of this CommonJS package for its exports, which triples the time to load it.
  const esbuild = createRequire(import.meta.url)("esbuild") as typeof Esbuild;
  const { env } = process;
  process.env = goEnvironment();
  try {
    return call(esbuild);
  } finally {
    process.env = env;
  }
}

/** Starts each file of the bundle. esbuild calls this `require` for what is not in the bundle. */
const BANNER = `import { createRequire as __taskflowRequire } from "node:module"; const ${BUNDLE_URL} = import.meta.url, require = __taskflowRequire(${BUNDLE_URL});`;

export type InMemoryOptions = Esbuild.BuildOptions & { write: false; metafile: true; plugins: Esbuild.Plugin[] };

/** How all of a project's code is compiled. The output is kept in memory, named as if it lay in the project's root. */
export function esbuildOptions(
  options: PackagesOptions & SourcesOptions & { tsconfig: string | undefined },
): InMemoryOptions {
  return {
    absWorkingDir: options.root,
    outdir: options.root,
    outExtension: { ".js": ".mjs" },
    allowOverwrite: true,
    write: false,
    metafile: true,
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    conditions: ["taskflow"],
    // In TypeScript's order.
    resolveExtensions: [".ts", ".tsx", ".js", ".jsx", ".css", ".json"],
    keepNames: true,
    sourcemap: "linked",
    sourcesContent: false,
    logLevel: "silent",
    banner: { js: BANNER },
    define: PLACE_DEFINITIONS,
    // This holds where a tsconfig leaves JSX to another tool, as `"jsx": "preserve"` does.
    jsx: "automatic",
    // Otherwise each file follows its own tsconfig.
    ...(options.tsconfig && isBlank(options.tsconfig) && { tsconfigRaw: {} }),
    plugins: [sourcesPlugin(options), packagesPlugin(options), yamlPlugin],
  };
}

/** TypeScript accepts a tsconfig that holds nothing but comments, and esbuild does not. */
function isBlank(tsconfig: string): boolean {
  return (
    readText(tsconfig)
      .replaceAll(/\/\/.*|\/\*[^]*?\*\//g, "")
      .trim() === ""
  );
}

/** The real files that a bundle was made from. */
export function inputsOf(root: string, { inputs }: Esbuild.Metafile): string[] {
  return Object.keys(inputs)
    .filter((name) => !/^[a-z-]{2,}:/.test(name))
    .map((name) => path.resolve(root, name));
}

/** The errors of a failed esbuild call. Anything else is thrown again. */
export function bundleDiagnostics(failure: unknown): Diagnostic[] {
  const { errors } = failure as Partial<Esbuild.BuildFailure>;
  if (!errors) throw failure;
  return errors.map(({ text, location, notes }) =>
    diagnose(BUILD_CODES.bundleFailed, {
      message: `${text}.`,
      span: location ? spanAt(location) : undefined,
      fix: fixFor(text, notes),
    }),
  );
}

/** A warning for each `import "./file.js"` that esbuild drops because of a package.json. */
export function droppedImports(warnings: Esbuild.Message[]): Diagnostic[] {
  return warnings
    .filter(({ id, notes }) => id === "ignored-bare-import" && notes[0]?.location?.file.endsWith("package.json"))
    .map(({ location, notes }) =>
      diagnose(BUILD_CODES.notBundled, {
        message: `No task runs this import, because ${notes[0]!.location!.file} says that the file has no side effects.`,
        span: location ? spanAt(location) : undefined,
        fix: "List the file under `sideEffects` there, or remove that key.",
      }),
    );
}

function fixFor(error: string, notes: Esbuild.Note[]): string {
  if (error.startsWith("No loader is configured"))
    return 'Only code, JSON and YAML can be imported. Read it with readFileSync(new URL("./FILE", import.meta.url), "utf8").';
  if (notes.some(({ text }) => text.includes("was not found on the file system")))
    return 'Its package.json names a file that does not exist. Build that package first, or name its source there under the condition "taskflow".';
  if (!error.startsWith("Could not resolve")) return "Correct the code at this place.";
  return error.includes("/jsx-runtime")
    ? "Install React, or name your JSX library as `jsxImportSource` in tsconfig.json."
    : "Correct the path, or install the package in the project.";
}

function spanAt({ file, line, column, length, lineText }: Esbuild.Location): Span {
  // esbuild counts bytes.
  const columnAt = (bytes: number): number => Buffer.from(lineText).toString("utf8", 0, bytes).length + 1;
  return { file, line, column: columnAt(column), endLine: line, endColumn: columnAt(column + length) };
}
