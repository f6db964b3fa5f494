/** Runs statements. The output is a `Fragment`, in which the author's text is kept apart from the values. */
import { dottedName, literalText, type Expression, type Statement } from "@taskflow/sdk/jinja/ast";
import { Fragment } from "../fragment.js";
import { addValue, fromFragment } from "./convert.js";
import { refuse, withPlace } from "./error.js";
import { branchOf, evaluate } from "./evaluate.js";
import { importFile, includeFile, renderBlock } from "./files.js";
import { fieldAt } from "./filters/lists.js";
import type { Frame } from "./frame.js";
import { hintsOf } from "./literal-hints.js";
import { runLoop } from "./loop.js";
import { Callable, Namespace } from "./python/callable.js";
import { isTruthy, itemsOf, kindOf, type Value } from "./python/values.js";

export type Jump = "break" | "continue" | undefined;

/** `join(", ")`, `join(" ")` and `join("', '")` separate values in a query or a command, so each stays a value. */
const LIST_SEPARATOR = /^(['"]?)(?: *, *| +)\1$/;

/** The parts of `list | join("...", attribute)` or `"...".join(list)`. */
function joinParts(node: Expression): [separator?: string, list?: Expression, attribute?: Expression] {
  if (node.type === "filter" && node.name === "join") {
    const [separator, attribute, ...rest] = node.args;
    const isUsual = (separator?.keyword ?? "d") === "d" && (attribute?.keyword ?? "attribute") === "attribute";
    return isUsual && rest.length === 0 ? [literalText(separator?.value), node.operand, attribute?.value] : [];
  }
  if (node.type !== "call" || node.callee.type !== "attribute" || node.callee.name !== "join") return [];
  const [list, ...rest] = node.args;
  return !list?.keyword && rest.length === 0 ? [literalText(node.callee.object), list?.value] : [];
}

/** Prints an expression. A string literal, as in `{{ "," if not loop.last }}`, is the author's text; all else is a value. */
async function output(node: Expression | undefined, frame: Frame, out: Fragment): Promise<void> {
  if (!node) return;
  if (node.type === "conditional") return output(await branchOf(node, frame), frame, out);
  const text = literalText(node);
  if (text !== undefined) return void out.parts.push(text);
  const [separator = "", list, attribute] = joinParts(node);
  if (list && LIST_SEPARATOR.test(separator)) {
    const items = itemsOf(await evaluate(list, frame));
    const path = attribute && (await evaluate(attribute, frame));
    for (const [index, item] of items.entries()) {
      if (index > 0) out.parts.push(separator);
      addValue(out, fieldAt(item, path), hintsOf(list, frame.source));
    }
    return;
  }
  const value = await evaluate(node, frame);
  if (value instanceof Callable) refuse(`${dottedName(node) ?? "the value"} is ${kindOf(value)}.`);
  addValue(out, value, hintsOf(node, frame.source));
}

export async function assign(target: Expression, value: Value, frame: Frame): Promise<void> {
  if (target.type === "name") {
    frame.names.set(target.name, value);
  } else if (target.type === "tuple") {
    const items = itemsOf(value);
    if (items.length !== target.items.length)
      refuse(`cannot unpack ${items.length} items into ${target.items.length} names.`);
    for (const [index, each] of target.items.entries()) await assign(each, items[index] as Value, frame);
  } else if (target.type === "attribute") {
    const owner = await evaluate(target.object, frame);
    if (!(owner instanceof Namespace)) refuse("set takes a name, or a field of a namespace().");
    owner.fields[target.name] = value;
  }
}

async function run(node: Statement, frame: Frame, out: Fragment): Promise<Jump | void> {
  switch (node.type) {
    case "text":
      return void out.parts.push(node.text);
    case "output":
      return output(node.value, frame, out);
    case "do":
      await evaluate(node.value, frame);
      return undefined;
    case "if":
      return execute(isTruthy(await evaluate(node.test, frame)) ? node.body : node.otherwise, frame, out);
    case "for":
      return runLoop(node, await evaluate(node.iterable, frame), frame, out);
    case "break":
    case "continue":
      return node.type;
    case "set":
      return assign(node.target, await evaluate(node.value, frame), frame);
    case "with": {
      const inner = frame.inner();
      for (const { target, value } of node.assignments) await assign(target, await evaluate(value, frame), inner);
      return execute(node.body, inner, out);
    }
    case "include":
      return includeFile(node, frame, out);
    case "import":
      return importFile(node, frame);
    case "block":
      return renderBlock(node, frame, out);
    case "extends":
      return refuse("{% extends %} must stand once in a file, outside every other tag.");
  }
}

export async function execute(body: readonly Statement[], frame: Frame, out: Fragment): Promise<Jump> {
  for (const node of body) {
    try {
      const jump = await run(node, frame, out);
      if (jump) return jump;
    } catch (error) {
      throw withPlace(error, frame.source, node.offset);
    }
  }
  return undefined;
}

/** What statements print, as a string whose text stays text and whose values stay values. */
export async function capture(body: readonly Statement[], frame: Frame): Promise<Value> {
  const out = new Fragment();
  await execute(body, frame, out);
  return fromFragment(out);
}
