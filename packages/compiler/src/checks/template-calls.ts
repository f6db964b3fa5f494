import { ts } from "ts-morph";
import { literalKey } from "../evaluator/syntax.js";
import { findOperatorCalls, literalOf } from "./operator-calls.js";

/** A call of the operators' `template` or `template.file`. */
export interface TemplateCall {
  call: ts.CallExpression;
  isFile: boolean;
  /** The literal that gives the text or the path, unless it is computed. */
  literal: ts.StringLiteralLike | undefined;
  /** The extra names that it is given. */
  values: string[] | "unknown";
}

/** The template calls in these source files. */
export function findTemplateCalls(files: readonly string[]): TemplateCall[] {
  return findOperatorCalls(files, ["template", "template.file"]).map(({ call, name }) => {
    const [first, second] = call.arguments;
    return {
      call,
      isFile: name === "template.file",
      literal: first && literalOf(first),
      values: second ? keysOf(second) : [],
    };
  });
}

function keysOf(node: ts.Expression): string[] | "unknown" {
  if (!ts.isObjectLiteralExpression(node)) return "unknown";
  const names = node.properties.map(({ name }) => name && literalKey(name));
  return names.every((name) => name !== undefined) ? names : "unknown";
}
