/** Works out expressions. */
import { CAPTURED, dottedName, flatten, type Argument, type Expression } from "@taskflow/sdk/jinja/ast";
import { refuse } from "./error.js";
import { filterNamed, testNamed } from "./filters/filters.js";
import type { Frame } from "./frame.js";
import { capture } from "./interpreter.js";
import { Loop } from "./loop.js";
import { macroOf } from "./macro.js";
import { Callable, Lookup, type Keywords } from "./python/callable.js";
import { COMPARISONS } from "./python/compare.js";
import { Dict, dictOf, Generator, Tuple } from "./python/containers.js";
import { memberOf, slice } from "./python/members.js";
import { negate, operate } from "./python/operators.js";
import {
  defined,
  isNumeric,
  isTruthy,
  itemsOf,
  kindOf,
  Missing,
  numberOf,
  textOf,
  type Value,
} from "./python/values.js";

type Of<Type> = Expression & { type: Type };

const NO_ELSE = new Missing("an `if` without `else` gave nothing.", "blank");

async function evaluateAll(nodes: readonly Expression[], frame: Frame): Promise<Value[]> {
  const values: Value[] = [];
  for (const node of nodes) values.push(await evaluate(node, frame));
  return values;
}

async function evaluateArguments(
  args: readonly Argument[],
  frame: Frame,
  first: Value[] = [],
): Promise<[Value[], Keywords]> {
  let positional = first;
  const keywords = new Map<string, Value>();
  for (const { keyword, value: node } of args) {
    const value = await evaluate(node, frame);
    if (keyword === undefined) positional.push(value);
    else if (keyword === "*") positional = positional.concat(itemsOf(value));
    else if (keyword === "**") for (const [key, field] of dictOf(value).entries()) keywords.set(textOf(key), field);
    else keywords.set(keyword, value);
  }
  return [positional, keywords];
}

async function member(node: Of<"attribute" | "item">, frame: Frame, isCalled = false): Promise<Value> {
  const owner = await evaluate(node.object, frame);
  const key = node.type === "attribute" ? node.name : await evaluate(node.key, frame);
  if (owner instanceof Lookup) return owner.find(textOf(key), isCalled);
  return memberOf(owner, key, dottedName(node.object) ?? "the value", isCalled && node.type === "attribute");
}

async function call({ callee, args }: Of<"call">, frame: Frame): Promise<Value> {
  const isMethod = callee.type === "attribute" || callee.type === "item";
  const found = await (isMethod ? member(callee, frame, true) : evaluate(callee, frame));
  const target = found instanceof Loop ? found.recurse : found;
  const name = dottedName(callee) ?? (callee.type === "attribute" ? callee.name : "the function");
  if (!(target instanceof Callable)) refuse(`${name} is ${kindOf(defined(target))}, which a template cannot call.`);
  return target.call(name, ...(await evaluateArguments(args, frame)));
}

const hasNames = (node: Expression): boolean => flatten([node]).some(({ type }) => type === "name");

async function binary({ operator, left, right }: Of<"binary">, frame: Frame): Promise<Value> {
  const a = await evaluate(left, frame);
  if (operator === "and") return isTruthy(a) ? evaluate(right, frame) : a;
  if (operator === "or") return isTruthy(a) ? a : evaluate(right, frame);
  if (operator === "**" && isNumeric(a) && numberOf(a) < 0 && !hasNames(left) && hasNames(right)) {
    refuse("Jinja reads (-2) ** n as -(2 ** n). Write that, or give the negative number a name with set.");
  }
  return operate(operator, a, await evaluate(right, frame));
}

async function comparison({ operators, operands }: Of<"comparison">, frame: Frame): Promise<boolean> {
  let left = await evaluate(operands[0] as Expression, frame);
  for (const [index, operator] of operators.entries()) {
    const right = await evaluate(operands[index + 1] as Expression, frame);
    if (!COMPARISONS[operator as keyof typeof COMPARISONS](left, right)) return false;
    left = right;
  }
  return true;
}

/** The branch that `a if test else b` takes. */
export async function branchOf(node: Of<"conditional">, frame: Frame): Promise<Expression | undefined> {
  return isTruthy(await evaluate(node.test, frame)) ? node.consequent : node.alternate;
}

export async function evaluate(node: Expression, frame: Frame): Promise<Value> {
  switch (node.type) {
    case "literal":
      return node.value;
    case "name":
      return frame.find(node.name);
    case "list":
      return evaluateAll(node.items, frame);
    case "tuple":
      return new Tuple(await evaluateAll(node.items, frame));
    case "dict": {
      const dict = new Dict();
      for (const [key, value] of node.entries) dict.set(await evaluate(key, frame), await evaluate(value, frame));
      return dict;
    }
    case "attribute":
    case "item":
      return member(node, frame);
    case "slice":
      return slice(await evaluate(node.object, frame), await evaluateAll(node.bounds, frame));
    case "call":
      return call(node, frame);
    case "filter":
    case "test": {
      const { type, name, operand, args } = node;
      const applied = type === "test" ? testNamed(name) : await filterNamed(name, frame.page.environment.findFilter);
      const [positional, keywords] = await evaluateArguments(args, frame, [await evaluate(operand, frame)]);
      const result = await applied.call(name, positional, keywords);
      if (result instanceof Generator && !positional.includes(result)) result.watch(positional);
      return result;
    }
    case "unary": {
      const value = await evaluate(node.operand, frame);
      return node.operator === "not" ? !isTruthy(value) : node.operator === "-" ? negate(value) : numberOf(value);
    }
    case "binary":
      return binary(node, frame);
    case "comparison":
      return comparison(node, frame);
    case "conditional": {
      const branch = await branchOf(node, frame);
      return branch ? evaluate(branch, frame) : NO_ELSE;
    }
    case "capture": {
      const inner = frame.inner();
      inner.names.set(CAPTURED, await capture(node.body, inner));
      return evaluate(node.value, inner);
    }
    case "macro":
      return macroOf(node, frame);
  }
}
