/** Runs source files through the extractor, and through V8 as its oracle. */
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import vm from "node:vm";
import { decode } from "@taskflow/sdk/codec";
import * as sdk from "@taskflow/sdk/entries/index";
import { buildDag } from "@taskflow/sdk/graph/build-dag";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { dagMetadata, type TaskClass } from "@taskflow/sdk/metadata";
import { buildSync } from "esbuild";
import { expect } from "vitest";
import { createProject } from "../../../../test/support/project.js";
import type { Diagnostic, Span } from "../diagnostics/diagnostic.js";
import { createExtractor } from "./extractor.js";
import type { Extraction } from "./types.js";

export type Files = Record<string, string>;

export const IMPORTS =
  'import { approval, chain, concat, context, dag, empty, group, match, Notifier, task, taskGroup, triggerDag, use, variable, zip, type Flow, type XComArg } from "taskflow-ts";';

/** A DAG file with the tasks `a`, `b` and `c`. */
export function pipeline(flow: string, { top = "", members = "", options = "" } = {}): string {
  return `${IMPORTS}
${top}
@dag(${options})
export class Main {
  @task() a(...args: any[]): any {}
  @task() b(...args: any[]): any {}
  @task() c(...args: any[]): any {}
  ${members}
  flow(this: Flow<Main>, params: any) {
    ${flow}
  }
}
`;
}

/** A diagnostic with the underlined text in place of each span. */
export interface Shown extends Pick<Diagnostic, "code" | "message" | "fix"> {
  at: string | undefined;
  trail: string[];
}

export interface Extracted extends Extraction {
  root: string;
  shown: Shown[];
}

/** Extracts the files directly in `dags/`. A lone string is `dags/main.ts`. */
export async function extract(given: Files | string): Promise<Extracted> {
  const files = typeof given === "string" ? { "dags/main.ts": given } : given;
  const { root } = createProject(files);
  const entries = Object.keys(files).filter((name) => /^dags\/[^/]+\.[cm]?[jt]s$/.test(name));
  const extraction = await createExtractor({ root }).extract(entries.map((name) => path.join(root, name)));
  const shown = extraction.diagnostics.map(({ code, message, fix, span, trail }) => ({
    code,
    message,
    fix,
    at: span && underlined(root, span),
    trail: trail.map((note) => `${underlined(root, note.span)}: ${note.message}`),
  }));
  return { ...extraction, root, shown };
}

function underlined(root: string, { file, line, column, endLine, endColumn }: Span): string {
  const lines = new TextDecoder().decode(readFileSync(path.join(root, file))).split(/\r?\n/);
  return lines[line - 1]!.slice(column - 1, endLine === line ? endColumn - 1 : undefined);
}

/** The graphs that running `dags/main.ts` gives, without positions. Throws if it has a problem. */
export function runNatively(root: string): unknown[] {
  const { outputFiles } = buildSync({
    entryPoints: [path.join(root, "dags/main.ts")],
    bundle: true,
    write: false,
    format: "cjs",
    platform: "node",
    target: "node20",
    keepNames: true,
    conditions: ["taskflow"],
    external: ["taskflow-ts", "zod"],
    logLevel: "silent",
    banner: { js: '"use strict";' },
  });
  const module = { exports: {} };
  const require = (name: string): unknown => (name === "taskflow-ts" ? sdk : createRequire(import.meta.url)(name));
  // oxlint-disable-next-line typescript/no-implied-eval -- running the code is the point
  new Function("module", "require", "console", outputFiles[0]!.text)(module, require, { log() {} });
  const classes = new Set(Object.values(module.exports).flat().filter(dagMetadata) as TaskClass[]);
  const graphs = [...classes].map((Class) => {
    const { dag, problems } = buildDag(Class);
    if (problems[0]) throw new Error(problems[0].message);
    return dag;
  });
  return graphsOf(graphs);
}

/** Manifests without what only a compiler knows, in order of id. */
export function graphsOf(dags: DagManifest[]): unknown[] {
  const sorted = dags.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  return JSON.parse(
    JSON.stringify(sorted, (key, value: unknown) => (key === "source" || key === "classes" ? undefined : value)),
  ) as unknown[];
}

/** Expects the files to build, to the graphs that running them gives. */
export async function expectNative(files: Files | string): Promise<void> {
  const extracted = await extract(files);
  expect(extracted.shown).toEqual([]);
  expect(extracted.dags).not.toEqual([]);
  expect(graphsOf(extracted.dags.map(({ manifest }) => manifest))).toEqual(runNatively(extracted.root));
}

/** Expects the files to build without being run. Gives the first DAG's task ids. */
export async function taskIds(files: Files | string): Promise<string[]> {
  const { shown, dags } = await extract(files);
  expect(shown).toEqual([]);
  return dags[0]!.manifest.tasks.map(({ id }) => id);
}

/** Expects exactly one diagnostic, and gives it. */
export async function mistake(files: Files | string): Promise<Shown> {
  const { shown } = await extract(files);
  expect(shown).toHaveLength(1);
  return shown[0]!;
}

export interface Outcome {
  program: string;
  verdict: "agrees" | "refused" | "wrong";
  v8: string;
  build: string;
}

const THROWS = "throws";

/**
 * Runs each program, after a prelude that declares the list `log`, in a build and in a new context of V8. A build is
 * wrong if its log differs, if it says that code throws which does not, or if the compiler fails.
 */
export async function compareWithV8(prelude: string, programs: string[]): Promise<Outcome[]> {
  const { root } = createProject();
  const file = path.join(root, "main.ts");
  const extractor = createExtractor({ root });
  const outcomes: Outcome[] = [];
  for (const program of programs) {
    const v8 = runInV8(`${prelude} ${program}`);
    if (v8 === undefined) continue;
    writeFileSync(file, pipeline("this.a(result)", { top: `${prelude} ${program}\nconst result = log.join(" ");` }));
    const { dags, diagnostics } = await extractor.extract([file]);
    const [refusal] = diagnostics;
    const built = (): string => decode((dags[0]!.manifest.tasks[0]!.args[0] as { value: string }).value) as string;
    const build = diagnostics.some(({ code }) => code === "TF2012")
      ? THROWS
      : refusal
        ? `${refusal.code} ${refusal.message}`
        : built();
    const isRefused = build !== THROWS && refusal && refusal.code !== "TF2013";
    // A build leaves it to the worker to find that a statement which it skips throws.
    const isSkipped = v8 === THROWS && !refusal && (build === "" || program.includes("process.env"));
    outcomes.push({
      program,
      v8,
      build,
      verdict: build === v8 ? "agrees" : isRefused || isSkipped ? "refused" : "wrong",
    });
  }
  return outcomes;
}

/** Gives nothing for a program with a syntax error, which the bundler reports. */
function runInV8(program: string): string | undefined {
  let script: vm.Script;
  try {
    script = new vm.Script(`(function () { "use strict"; ${program}\nreturn log.join(" "); })()`);
  } catch {
    return undefined;
  }
  const globals = { process: { env: { SET: "1" } }, require: createRequire(import.meta.url) };
  try {
    return script.runInNewContext(globals) as string;
  } catch {
    return THROWS;
  }
}
