/** Runs source files through the extractor, and through V8 as its oracle. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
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
