import { suggest } from "@taskflow/sdk/suggest";
import {
  type CallExpression,
  getTokenAtPosition,
  isCallExpression,
  isMethodDeclaration,
  isPropertyAccessExpression,
  type Node,
} from "typescript/ast";
import type { API, Checker, Diagnostic, Program, Type } from "typescript/sync";
import { readShape } from "./read-shape.js";
import { type Field, membersOf, printShape, type Shape, unionOf } from "@taskflow/sdk/shape";

interface Explanation {
  message: string;
  fix: string;
}

/** The errors that say that an argument does not fit its parameter. */
const MISMATCH_CODES = new Set([2322, 2345, 2353, 2559, 2561, 2739, 2740, 2741, 2769]);
const STEPS = new Set(["partial", "expand", "override"]);

/**
 * Says in one line why the argument of a task's `partial` or `expand` does not fit, where TypeScript would print the
 * SDK's conditional types. Gives nothing for any other error.
 */
export function explainExpand(
  api: API,
  program: Program,
  { code, fileName, pos }: Diagnostic,
): Explanation | undefined {
  const source = fileName && MISMATCH_CODES.has(code) ? program.getSourceFile(fileName) : undefined;
  const call = source && callAround(getTokenAtPosition(source, pos));
  const step = call && stepOf(call);
  if (!call || (step !== "partial" && step !== "expand")) return undefined;

  const { checker } = program.getProject();
  const read = (type: Type): Shape => api.batch(readShape(checker, type))[0];
  const argumentOf = ({ arguments: [first] }: CallExpression): Shape =>
    first ? read(checker.getTypeAtLocation(first)) : unionOf([]);
  const fixed: Field[] = [];
  let handle: Node = call;
  while (isCallExpression(handle) && stepOf(handle) && isPropertyAccessExpression(handle.expression)) {
    if (stepOf(handle) === "partial") fixed.push(...fieldsOf(argumentOf(handle)));
    handle = handle.expression.expression;
  }
  const target = methodOf(checker, read, handle);
  if (!target) return undefined;

  const { name, takes, required } = target;
  if (required > 1) {
    return {
      message: `${name} takes ${required} arguments, and a mapped task is given one.`,
      fix: `Make them the fields of one object, then write ${name}.partial({ fixed }).expand({ name: list }).`,
    };
  }
  if (step === "partial")
    return wrongKeys(name, step, takes, fixed) ?? mismatch(`${name}.partial`, name, takes, objectOf(fixed));
  const given = argumentOf(call);
  const notList = given.kind === "object" ? given.fields.find(({ shape }) => !itemOf(shape)) : undefined;
  if (notList || (given.kind !== "object" && !itemOf(given))) {
    const what = notList ? `for "${notList.name}", not ${printShape(notList.shape)}` : `not ${printShape(given)}`;
    return {
      message: `${name}.expand needs a list${notList ? "" : ","} ${what}.`,
      fix: "Map over an array, and give what is the same for every instance to partial({ ... }).",
    };
  }
  const item =
    itemOf(given) ?? objectOf(fieldsOf(given).map((each) => ({ ...each, shape: itemOf(each.shape) ?? each.shape })));
  const whole = item.kind === "object" ? objectOf([...fixed, ...item.fields]) : item;
  const keys = whole.kind === "object" ? wrongKeys(name, step, takes, whole.fields) : undefined;
  return keys ?? mismatch(`${name}.expand`, name, takes, whole);
}

function callAround(token: Node): CallExpression | undefined {
  for (let node = token; node.parent; node = node.parent) {
    const { parent } = node;
    if (isCallExpression(parent) && parent.expression !== node) return parent;
  }
  return undefined;
}

function stepOf({ expression }: CallExpression): string | undefined {
  return isPropertyAccessExpression(expression) && STEPS.has(expression.name.text) ? expression.name.text : undefined;
}

/** The method behind `this.name`. */
function methodOf(
  checker: Checker,
  read: (type: Type) => Shape,
  handle: Node,
): { name: string; takes: Shape; required: number } | undefined {
  if (!isPropertyAccessExpression(handle)) return undefined;
  const method = checker.getSymbolAtLocation(handle.name)?.declarations[0]?.resolve();
  if (!method || !isMethodDeclaration(method)) return undefined;
  const signature = checker.getSignatureFromDeclaration(method);
  const declared = method.parameters.slice(signature.getThisParameter() ? 1 : 0);
  return {
    name: handle.name.text,
    takes: declared.length > 0 ? read(checker.getParameterType(signature, 0)) : { kind: "plain", text: "no argument" },
    required: declared.filter((each) => !checker.isOptionalParameter(each)).length,
  };
}

function wrongKeys(name: string, step: string, takes: Shape, given: readonly Field[]): Explanation | undefined {
  if (takes.kind !== "object" || takes.rest) return undefined;
  const known = takes.fields.map((field) => field.name);
  const unknown = given.find((field) => !known.includes(field.name));
  if (unknown) {
    return {
      message: `${name}.${step} gives "${unknown.name}", which ${name} does not take.`,
      fix: suggest(unknown.name, known),
    };
  }
  const missing = takes.fields.filter((field) => !field.optional && !given.some((each) => each.name === field.name));
  if (step === "partial" || missing.length === 0) return undefined;
  const names = missing.map((field) => field.name);
  return {
    message: `${name}.expand leaves out ${names.map((each) => `"${each}"`).join(" and ")}, which ${name} needs.`,
    fix: `Fix a value with ${name}.partial({ ${names.join(", ")} }), or map over a list of them in expand.`,
  };
}

function mismatch(call: string, name: string, takes: Shape, gives: Shape): Explanation {
  return {
    message: `${call} gives each instance ${printShape(gives)}, but ${name} takes ${printShape(takes)}.`,
    fix: "Pass values of that type, or change the method's parameter.",
  };
}

function objectOf(fields: Field[]): Shape {
  return { kind: "object", fields };
}

function fieldsOf(shape: Shape): Field[] {
  return shape.kind === "object" ? shape.fields : [];
}

/** The type of a list's items, if it is a list. */
function itemOf(shape: Shape): Shape | undefined {
  const lists = membersOf(shape);
  if (!lists.every((list) => list.kind === "array" || list.kind === "tuple")) return undefined;
  return unionOf(lists.flatMap((list) => (list.kind === "array" ? [list.item] : list.items)));
}
