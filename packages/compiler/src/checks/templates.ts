import path from "node:path";
import type { NameUse, TemplateAnalysis } from "@taskflow/sdk/jinja/analyse";
import { suggest } from "@taskflow/sdk/suggest";
import { globSync } from "tinyglobby";
import { ts } from "ts-morph";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type Span } from "../diagnostics/diagnostic.js";
import { spanIn } from "../diagnostics/span.js";
import type { ExtractedDag } from "../evaluator/types.js";
import { paramNames } from "../json-schema.js";
import { readText, statOf } from "../project-files.js";
import type { BuildFiles } from "../types.js";
import type { CheckContext } from "./manifest-checks.js";
import { findTemplateCalls, type TemplateCall } from "./template-calls.js";

export interface Templates {
  /** The template files, as they travel with the build. */
  files: BuildFiles;
  /** The files and folders that were read or looked for, absolute. */
  inputs: string[];
  diagnostics: Diagnostic[];
}

/** All of this folder travels with a build in which a template's path is computed. */
const SHIPPED_FOLDER = "templates";

/** Checks the templates that these source files use, and collects those that are files. */
export async function collectTemplates(
  root: string,
  sources: readonly string[],
  context: CheckContext,
): Promise<Templates> {
  const templates: Templates = { files: new Map(), inputs: [], diagnostics: [] };
  for (const use of findTemplateCalls(sources)) {
    const text = use.isFile ? takeFile(root, use, templates, context) : use.literal && inline(root, use.literal);
    if (!text) continue;
    const { analyseTemplate } = await import("@taskflow/sdk/jinja/analyse");
    const analysis = analyseTemplate(text.text, use.values);
    const trail = use.isFile ? [{ message: "The template is used here.", span: context.places.of(use.call) }] : [];
    for (const { message, offset, fix } of mistakes(analysis, use, context)) {
      templates.diagnostics.push(diagnose(BUILD_CODES.badTemplate, { message, span: text.spanAt(offset), trail, fix }));
    }
  }
  return templates;
}

interface TemplateText {
  text: string;
  spanAt(offset: number): Span;
}

function inline(root: string, literal: ts.StringLiteralLike): TemplateText {
  const source = literal.getSourceFile();
  const start = literal.getStart() + 1;
  // Escapes shift the offsets, and then the whole literal is shown.
  const isVerbatim = source.text.startsWith(literal.text, start);
  return {
    text: literal.text,
    spanAt: (offset) =>
      isVerbatim ? wordAt(root, source, start + offset) : spanIn(root, source, start - 1, literal.end),
  };
}

function wordAt(root: string, source: ts.SourceFile, offset: number): Span {
  const [word = ""] = /^(?:[\w.]+|\S*)/.exec(source.text.slice(offset, offset + 80)) ?? [];
  return spanIn(root, source, offset, offset + word.length);
}

function takeFile(
  root: string,
  { call, literal }: TemplateCall,
  into: Templates,
  { places }: CheckContext,
): TemplateText | undefined {
  const refuse = (message: string, fix: string): undefined =>
    void into.diagnostics.push(
      diagnose(BUILD_CODES.templateFile, { message, span: places.of(call.arguments[0] ?? call), fix }),
    );
  const take = (name: string): string => {
    const text = readText(path.join(root, name));
    into.files.set(`templates/${name}`, text);
    return text;
  };

  if (!literal) {
    const entries = globSync(`${SHIPPED_FOLDER}/**`, { cwd: root, onlyFiles: false });
    into.inputs.push(...[SHIPPED_FOLDER, ...entries].map((name) => path.resolve(root, name)));
    if (entries.filter((name) => !name.endsWith("/")).map(take).length > 0) return undefined;
    return refuse(
      "The path of this template is computed, so the build cannot tell which file to take along.",
      `Write the path as a literal, or keep the files in ${SHIPPED_FOLDER}/, all of which is then taken.`,
    );
  }
  const name = path.posix.normalize(literal.text);
  const fromRoot = `Write the path from the project's root, as in template.file("sql/load.sql").`;
  if (path.isAbsolute(name) || name.split(/[/\\]/).includes("..")) {
    return refuse(`The template "${literal.text}" is outside the project.`, fromRoot);
  }
  const file = path.join(root, name);
  into.inputs.push(file);
  if (!statOf(file)?.isFile()) return refuse(`There is no template file "${name}".`, fromRoot);
  const text = take(name);
  // As JSON, so that the text is indexed by line but never read as a program.
  return { text, spanAt: (offset) => wordAt(root, ts.parseJsonText(file, text), offset) };
}

function* mistakes(
  { problems, params, taskIds }: TemplateAnalysis,
  use: TemplateCall,
  context: CheckContext,
): Generator<{ message: string; offset: number; fix: string }> {
  for (const problem of problems) yield { ...problem, fix: "" };
  if (context.missing === "errors" || params.length + taskIds.length === 0) return;
  const dags = dagsUsing(use.call, context).map(({ manifest }) => manifest);
  if (dags.length === 0) return;
  const unknown = (
    uses: NameUse[],
    known: string[],
    what: string,
  ): { message: string; offset: number; fix: string }[] =>
    uses
      .filter(({ name }) => !known.includes(name))
      .map(({ name, offset }) => ({
        message: `The template reads the ${what} "${name}", which ${dags.length === 1 ? `the DAG "${dags[0]?.id}" does not have` : "no DAG that uses it has"}.`,
        offset,
        fix: suggest(name, [...new Set(known)]),
      }));

  const tasks = dags.flatMap((dag) => dag.tasks);
  yield* unknown(
    taskIds,
    tasks.map(({ id }) => id),
    "task",
  );
  const declared = dags.map((dag) => paramNames(dag.params).known);
  if (!declared.every((names) => names !== undefined)) return;
  yield* unknown(
    params,
    [...declared.flat(), ...tasks.flatMap(({ options }) => Object.keys(options.params ?? {}))],
    "parameter",
  );
}

/** The DAGs whose class or tasks hold the call. One that lies elsewhere, as in a helper, may serve any DAG. */
function dagsUsing(call: ts.Node, { dags, missing }: CheckContext): readonly ExtractedDag[] {
  const file = path.resolve(call.getSourceFile().fileName);
  const holds = (node: ts.Node | undefined): boolean =>
    node !== undefined &&
    node.pos <= call.pos &&
    call.end <= node.end &&
    path.resolve(node.getSourceFile().fileName) === file;
  const users = dags.filter(
    ({ declaration, tasks }) => holds(declaration) || [...tasks.values()].some(({ method }) => holds(method)),
  );
  if (users.length > 0) return users;
  // A method that no DAG calls, as in a task library, is not held to any.
  return missing === "none" && !ts.findAncestor(call, ts.isClassLike) ? dags : [];
}
