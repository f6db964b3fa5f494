import path from "node:path";
import type { TemplateConfig } from "@taskflow/sdk/config";
import type { FileUse, GivenNames, NameUse, TemplateAnalysis } from "@taskflow/sdk/jinja/analyse";
import { includedPaths } from "@taskflow/sdk/jinja/included-paths";
import { suggest } from "@taskflow/sdk/suggest";
import { globSync } from "tinyglobby";
import { ts } from "ts-morph";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type Span } from "../diagnostics/diagnostic.js";
import { spanIn } from "../diagnostics/span.js";
import type { ExtractedDag } from "../evaluator/types.js";
import { paramNames } from "@taskflow/sdk/schema-shape";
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

interface TemplateText {
  text: string;
  /** From the project's root, if it is a file. */
  name?: string;
  spanAt(offset: number): Span;
}

/** Checks the templates that these source files use, and collects those that are files. */
export async function collectTemplates(
  root: string,
  sources: readonly string[],
  context: CheckContext,
  config: TemplateConfig | undefined,
): Promise<Templates> {
  const templates: Templates = { files: new Map(), inputs: [], diagnostics: [] };
  const shelf = new TemplateFiles(root, templates);
  for (const use of findTemplateCalls(sources)) {
    const { literal, call } = use;
    const span = (): Span => context.places.of(call.arguments[0] ?? call);
    const first = use.isFile ? shelf.takeNamed(literal?.text, span) : literal && inline(root, literal);
    if (!first) continue;
    const { analyseTemplate } = await import("@taskflow/sdk/jinja/analyse");
    const pending: [TemplateText, GivenNames][] = [[first, use.values]];
    for (const [text, values] of pending) {
      const analysis = analyseTemplate(text.text, values, config);
      const trail = text.name ? [{ message: "The template is used here.", span: context.places.of(call) }] : [];
      for (const { message, offset, fix } of mistakes(analysis, use, context)) {
        templates.diagnostics.push(
          diagnose(BUILD_CODES.badTemplate, { message, span: text.spanAt(offset), trail, fix }),
        );
      }
      for (const included of analysis.files.flatMap((file) => shelf.takeIncluded(file, text) ?? [])) {
        if (pending.some(([{ name }]) => name === included.name)) continue;
        pending.push([included, values === "unknown" ? values : [...values, ...analysis.declared]]);
      }
    }
  }
  return templates;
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

const FROM_ROOT = `Write the path from the project's root, as in "sql/load.sql".`;

/** Takes files into a build, or says why it cannot. */
class TemplateFiles {
  constructor(
    private readonly root: string,
    private readonly into: Templates,
  ) {}

  /** The file of a `template.file`. `given` is absent if the path is computed. */
  takeNamed(given: string | undefined, span: () => Span): TemplateText | undefined {
    if (given === undefined) return this.takeFolder(span);
    const name = path.posix.normalize(given);
    if (path.isAbsolute(name) || name.split(/[/\\]/).includes("..")) {
      return this.refuse(span, `The template "${given}" is outside the project.`, FROM_ROOT);
    }
    return this.take(name) ?? this.refuse(span, `There is no template file "${name}".`, FROM_ROOT);
  }

  takeIncluded({ names, offset, isOptional }: FileUse, from: TemplateText): TemplateText | undefined {
    const span = (): Span => from.spanAt(offset);
    if (!names) return this.takeFolder(span);
    for (const name of names.flatMap((each) => includedPaths(each, from.name))) {
      const text = this.take(name);
      if (text) return text;
    }
    return isOptional
      ? undefined
      : this.refuse(span, `There is no template file "${names.join('" or "')}".`, FROM_ROOT);
  }

  private take(name: string): TemplateText | undefined {
    const file = path.join(this.root, name);
    this.into.inputs.push(file);
    if (!statOf(file)?.isFile()) return undefined;
    const text = readText(file);
    this.into.files.set(`templates/${name}`, text);
    // As JSON, so that the text is indexed by line but never read as a program.
    return { text, name, spanAt: (offset) => wordAt(this.root, ts.parseJsonText(file, text), offset) };
  }

  private takeFolder(span: () => Span): undefined {
    const entries = globSync(`${SHIPPED_FOLDER}/**`, { cwd: this.root, onlyFiles: false });
    if ([SHIPPED_FOLDER, ...entries].filter((name) => this.take(name.replace(/\/$/, ""))).length > 0) return undefined;
    return this.refuse(
      span,
      "The path of this template is computed, so the build cannot tell which file to take along.",
      `Write the path as a literal, or keep the files in ${SHIPPED_FOLDER}/, all of which is then taken.`,
    );
  }

  private refuse(span: () => Span, message: string, fix: string): undefined {
    this.into.diagnostics.push(diagnose(BUILD_CODES.templateFile, { message, span: span(), fix }));
  }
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
