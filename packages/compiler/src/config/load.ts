import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { SourceMap, type SourceMapPayload } from "node:module";
import { tmpdir } from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import type { Config } from "@taskflow/sdk/config";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { importFile } from "@taskflow/sdk/import-file";
import type { ConfigManifest } from "@taskflow/sdk/manifest";
import { bundleDiagnostics, callEsbuild, esbuildOptions, inputsOf } from "../bundle/esbuild.js";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type Span } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import { type ConfigReads, runConfigCode, SCRIPT_FOLDER } from "./user-code.js";

/** The config file, after running it. With diagnostics, `config` and `manifest` are empty. */
export interface LoadedConfig extends ConfigReads {
  config: Config;
  manifest: ConfigManifest;
  diagnostics: Diagnostic[];
  /** Where in the config's sources an error was thrown. */
  thrownAt(error: unknown): Span | undefined;
}

/** Compiles, runs and checks the config file, if there is one. It is the only code of the project that a build runs. */
export async function loadConfig(root: string, file: string | undefined, tsconfig?: string): Promise<LoadedConfig> {
  const loaded: LoadedConfig = {
    config: {},
    manifest: {},
    files: file ? [file] : [],
    variables: new Set(),
    diagnostics: [],
    thrownAt: () => undefined,
  };
  if (!file) return loaded;
  const failed = (diagnostics: Diagnostic[]): LoadedConfig => ({ ...loaded, diagnostics });
  const name = projectPath(root, file);

  const [compiled, { checkConfig }] = await Promise.all([
    compile(root, file, tsconfig).catch(bundleDiagnostics),
    import("./schema.js"),
  ]);
  if (Array.isArray(compiled)) return failed(compiled);
  loaded.files = compiled.inputs;

  const folder = scratchFolder();
  const script = path.join(folder, "config.mjs");
  const url = pathToFileURL(script).href;
  loaded.thrownAt = (error) => thrownAt(error, url, compiled.map);
  let exported: unknown;
  try {
    writeFileSync(script, compiled.code, { mode: 0o600 });
    exported = await runConfigCode(loaded, async () => ((await importFile(url)) as { default?: unknown }).default);
  } catch (error) {
    return failed([
      diagnose(BUILD_CODES.configFailed, {
        message: `${name} threw while it was loading: ${messageOf(error)}`,
        span: loaded.thrownAt(error),
        fix: "Every build runs the config file, so it must load wherever the project is built.",
      }),
    ]);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }

  if (typeof exported !== "object" || exported === null || Array.isArray(exported)) {
    const message = `The default export of ${name} must be an object.`;
    return failed([
      diagnose(BUILD_CODES.configFailed, { message, fix: "Write `export default defineConfig({ ... })`." }),
    ]);
  }
  const checked = await checkConfig(exported);
  if ("manifest" in checked) return { ...loaded, config: exported, manifest: checked.manifest };
  const { keySpan } = await import("./key-span.js");
  return failed(
    checked.problems.map((problem) =>
      diagnose(BUILD_CODES.badConfig, { ...problem, span: keySpan(root, file, problem.keys) }),
    ),
  );
}

function scratchFolder(): string {
  try {
    return realpathSync(mkdtempSync(path.join(tmpdir(), SCRIPT_FOLDER)));
  } catch (error) {
    throw new TaskflowError(
      "failed",
      `Loading the config needs a temporary folder: ${messageOf(error)}. Set TMPDIR to a writable one.`,
    );
  }
}

interface Compiled {
  code: string;
  map: string;
  inputs: string[];
}

async function compile(root: string, file: string, tsconfig: string | undefined): Promise<Compiled> {
  const options = esbuildOptions({
    root,
    tsconfig,
    byPath: true,
    rootExpression: JSON.stringify(root),
    isDagCode: () => false,
    onPackage: () => undefined,
    onInput: () => undefined,
    onAsset: () => undefined,
    onThread: () => undefined,
    onWarning: () => undefined,
    additions: () => "",
  });
  const { outputFiles, metafile } = await callEsbuild((esbuild) =>
    esbuild.build({ ...options, sourcemap: "external", entryPoints: [file] }),
  );
  const text = (extension: string): string => outputFiles.find((each) => each.path.endsWith(extension))?.text ?? "";
  return { code: text(".mjs"), map: text(".map"), inputs: inputsOf(root, metafile) };
}

function thrownAt(error: unknown, url: string, map: string): Span | undefined {
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  const [, line, column] = /^:(\d+):(\d+)/.exec(stack.split(url)[1] ?? "") ?? [];
  if (!line) return undefined;
  const entry = new SourceMap(JSON.parse(map) as SourceMapPayload).findEntry(Number(line) - 1, Number(column) - 1);
  if (!("originalSource" in entry)) return undefined;
  const start = { line: entry.originalLine + 1, column: entry.originalColumn + 1 };
  return { file: decodeURI(entry.originalSource), ...start, endLine: start.line, endColumn: start.column + 1 };
}
