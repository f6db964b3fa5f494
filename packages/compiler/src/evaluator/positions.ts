/** Positions for the SDK's builder, and the way back from its problems to the syntax that they are about. */
import type { Problem, ProblemCode } from "@taskflow/sdk/graph/problems";
import type { SourcePosition } from "@taskflow/sdk/manifest";
import { ts } from "ts-morph";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose, type Diagnostic, type DiagnosticKind } from "../diagnostics/diagnostic.js";
import { projectPath, spanOf } from "../diagnostics/span.js";
import { decoratorsOf, findOption, isAccess, unwrap } from "./syntax.js";

/** Each problem's kind, and what its further positions are. */
const PROBLEMS: Record<ProblemCode, [DiagnosticKind, string?]> = {
  "invalid-option": [EXTRACTION.invalidOption],
  "invalid-schedule": [EXTRACTION.invalidSchedule],
  "invalid-id": [EXTRACTION.invalidId],
  "duplicate-id": [EXTRACTION.duplicateId, "It is first used here."],
  cycle: [EXTRACTION.cycle, "Another edge of the cycle is made here."],
  "invalid-expand": [EXTRACTION.invalidExpand],
  "invalid-argument": [EXTRACTION.invalidArgument],
  "unpushed-result": [EXTRACTION.unpushedResult, "The task is called here."],
  "reference-as-value": [EXTRACTION.reference],
  "undecorated-method": [EXTRACTION.undecoratedMethod, "The method is declared here."],
  "invalid-dag": [EXTRACTION.invalidDag],
  "too-large": [EXTRACTION.tooLarge],
};

export class Positions {
  readonly #positions = new Map<ts.Node, SourcePosition>();
  readonly #nodes = new Map<SourcePosition, ts.Node>();
  readonly #files = new Map<ts.SourceFile, string>();

  constructor(private readonly root: string) {}

  /** Where a node starts, decorators included, and the line on which it ends. */
  of(node: ts.Node): SourcePosition {
    let position = this.#positions.get(node);
    if (position) return position;
    const source = node.getSourceFile();
    if (!this.#files.has(source)) this.#files.set(source, projectPath(this.root, source.fileName));
    const { line, character } = source.getLineAndCharacterOfPosition(node.getStart(source));
    const endLine = source.getLineAndCharacterOfPosition(node.end).line + 1;
    position = { file: this.#files.get(source)!, line: line + 1, column: character + 1, endLine };
    this.#positions.set(node, position);
    this.#nodes.set(position, node);
    return position;
  }

  nodeAt(position: SourcePosition | undefined): ts.Node | undefined {
    return position && this.#nodes.get(position);
  }

  /** A problem as a diagnostic. One with no position is shown at `fallback`. */
  explain({ code, message, fix, positions, field }: Problem, fallback: ts.Node): Diagnostic {
    const [kind, related = "This is involved."] = PROBLEMS[code];
    const [first = fallback, ...others] = positions.flatMap((position) => this.nodeAt(position) ?? []);
    const option = field === undefined ? undefined : optionAt(first, field);
    const shown = option && (message.startsWith("There is no option") ? option.name : option.initializer);
    const trail = others
      .filter((node) => node !== first)
      .map((node) => ({ message: related, span: spanOf(this.root, nameOf(node)) }));
    return diagnose(kind, { message, span: spanOf(this.root, shown ?? nameOf(first)), trail, fix });
  }
}

/** The name of a class or a method, which is what to underline; any other node itself. */
export function nameOf(node: ts.Node): ts.Node {
  return ts.isClassLike(node) || ts.isClassElement(node) ? (node.name ?? decoratorsOf(node)[0] ?? node) : node;
}

/** An option in a declaration's decorators, or in a call and the calls that it is chained to. */
function optionAt(node: ts.Node, field: string): ReturnType<typeof findOption> {
  const parts: ts.Node[] = ts.isCallExpression(node) ? [node] : decoratorsOf(node).map(({ expression }) => expression);
  for (const part of parts) {
    if (isAccess(part) || ts.isCallExpression(part)) parts.push(unwrap(part.expression));
  }
  // The calls nearest the start of the chain hold options; the last one holds the task's arguments.
  const args = parts
    .filter(ts.isCallExpression)
    .toReversed()
    .flatMap((call) => [...call.arguments]);
  return args.map((argument) => findOption(argument, field.split("."))).find(Boolean);
}
