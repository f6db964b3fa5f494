/**
 * Walks a template's tree. The library's own interpreter cannot wait for a lookup, has no dates, and joins values and
 * text into one string, after which they could no longer be bound.
 */
import type { Argument, Call, Expression, For, Macro, Member, Statement } from "@taskflow/sdk/jinja/ast";
import { dottedName, fieldName, filterCall } from "@taskflow/sdk/jinja/ast";
import { suggest } from "@taskflow/sdk/suggest";
import { Fragment } from "../fragment.js";
import { templateError } from "./error.js";
import { applyFilter, named } from "./filters.js";
import { memberOf, slice } from "./members.js";
import { OPERATORS, TESTS } from "./operators.js";
import { Callable, defined, entriesOf, isTruthy, kindOf, listOf, Missing, numberOf, print } from "./values.js";

const DEEPEST_NESTING = 200;
/** `join(", ")`, `join(" ")` and `join("', '")` separate values in a query or a command, so each stays a value. */
const LIST_SEPARATOR = /^(['"]?)(?: *, *| +)\1$/;

/** What `namespace()` makes: the only thing whose fields `set` may change. */
export class Namespace extends Map<unknown, unknown> {}

/** The names of one block of a template. */
export class Frame {
  readonly depth: number;

  constructor(
    readonly names: Map<string, unknown>,
    readonly parent?: Frame,
    caller = parent,
  ) {
    this.depth = (caller?.depth ?? 0) + 1;
    if (this.depth > DEEPEST_NESTING) throw templateError(`macros and loops nest more than ${DEEPEST_NESTING} deep.`);
  }

  find(name: string): unknown {
    const frame = this.holder(name);
    return frame
      ? (frame.names.get(name) ?? null)
      : new Missing(`unknown name "${name}". ${suggest(name, this.all())}`);
  }

  private holder(name: string): Frame | undefined {
    return this.names.has(name) ? this : this.parent?.holder(name);
  }

  private all(): string[] {
    return [...this.names.keys(), ...(this.parent?.all() ?? [])];
  }
}

async function evaluateAll(nodes: readonly Expression[], frame: Frame): Promise<unknown[]> {
  const values: unknown[] = [];
  for (const node of nodes) values.push(defined(await evaluate(node, frame)));
  return values;
}

async function evaluateArguments(args: readonly Argument[], frame: Frame): Promise<[unknown[], Map<string, unknown>]> {
  let positional: unknown[] = [];
  const keywords = new Map<string, unknown>();
  for (const arg of args) {
    if (arg.type === "KeywordArgumentExpression") keywords.set(arg.key.value, await evaluate(arg.value, frame));
    else if (arg.type === "SpreadExpression")
      positional = positional.concat(listOf(await evaluate(arg.argument, frame)));
    else if (arg.type !== "KeywordSpreadExpression") positional.push(await evaluate(arg, frame));
    else for (const [key, value] of entriesOf(await evaluate(arg.argument, frame))) keywords.set(print(key), value);
  }
  return [positional, keywords];
}

async function evaluateMember(node: Member, frame: Frame, isCalled = false): Promise<unknown> {
  const owner = await evaluate(node.object, frame);
  const { property } = node;
  if (property.type === "SliceExpression") {
    const none: Expression = { type: "Identifier", value: "none" };
    return slice(
      owner,
      await evaluateAll([property.start ?? none, property.stop ?? none, property.step ?? none], frame),
    );
  }
  const key = fieldName(node) ?? (await evaluate(property, frame));
  return memberOf(owner, key, dottedName(node.object) ?? "the value", isCalled);
}

async function evaluateCall({ callee, args }: Call, frame: Frame): Promise<unknown> {
  const isMethod = callee.type === "MemberExpression";
  const target = await (isMethod ? evaluateMember(callee, frame, true) : evaluate(callee, frame));
  const name = dottedName(callee) ?? "the function";
  if (!(target instanceof Callable))
    throw templateError(`${name} is ${kindOf(defined(target))}, which a template cannot call.`);
  const result = target.call(name, ...(await evaluateArguments(args, frame)));
  return target instanceof MacroCall ? target.render(result as unknown[], frame) : result;
}

/** The branch that `a if test else b` takes. */
async function branchOf(
  node: Expression & { type: "Ternary" | "SelectExpression" },
  frame: Frame,
): Promise<Expression> {
  if (node.type === "Ternary") return isTruthy(await evaluate(node.condition, frame)) ? node.trueExpr : node.falseExpr;
  return isTruthy(await evaluate(node.test, frame)) ? node.lhs : { type: "StringLiteral", value: "" };
}

async function evaluate(node: Expression, frame: Frame): Promise<unknown> {
  switch (node.type) {
    case "StringLiteral":
    case "IntegerLiteral":
    case "FloatLiteral":
      return node.value;
    case "ArrayLiteral":
    case "TupleLiteral":
      return evaluateAll(node.value, frame);
    case "ObjectLiteral": {
      const fields = new Map<unknown, unknown>();
      for (const pair of node.value) fields.set(...((await evaluateAll(pair, frame)) as [unknown, unknown]));
      return fields;
    }
    case "Identifier":
      return frame.find(node.value);
    case "MemberExpression":
      return evaluateMember(node, frame);
    case "CallExpression":
      return evaluateCall(node, frame);
    case "FilterExpression": {
      const { name, args } = filterCall(node.filter);
      return applyFilter(name, ...(await evaluateArguments([node.operand, ...args], frame)));
    }
    case "TestExpression":
      return named("test", TESTS, node.test.value)(await evaluate(node.operand, frame), undefined) !== node.negate;
    case "UnaryExpression": {
      const value = await evaluate(node.argument, frame);
      return node.operator.value === "not"
        ? !isTruthy(value)
        : numberOf(value) * (node.operator.value === "-" ? -1 : 1);
    }
    case "BinaryExpression": {
      const [operator, left] = [node.operator.value, await evaluate(node.left, frame)];
      if (operator === "and") return isTruthy(left) ? evaluate(node.right, frame) : left;
      if (operator === "or") return isTruthy(left) ? left : evaluate(node.right, frame);
      return named("operator", OPERATORS, operator)(left, await evaluate(node.right, frame));
    }
    case "Ternary":
    case "SelectExpression":
      return evaluate(await branchOf(node, frame), frame);
  }
}

/** Prints an expression. A string literal, as in `{{ "," if not loop.last }}`, is the author's text; all else is a value. */
async function output(node: Expression, frame: Frame, out: Fragment): Promise<void> {
  if (node.type === "StringLiteral") return void out.parts.push(node.value);
  if (node.type === "Ternary" || node.type === "SelectExpression")
    return output(await branchOf(node, frame), frame, out);
  if (node.type === "FilterExpression") {
    const { name, args } = filterCall(node.filter);
    const separator = name === "join" && args.length === 1 && args[0]?.type === "StringLiteral" ? args[0].value : "";
    if (LIST_SEPARATOR.test(separator)) {
      for (const [index, item] of listOf(await evaluate(node.operand, frame)).entries()) {
        if (index > 0) out.parts.push(separator);
        out.add(defined(item), print);
      }
      return;
    }
  }
  const value = defined(await evaluate(node, frame));
  if (value instanceof Callable) throw templateError(`${dottedName(node) ?? "the value"} is ${kindOf(value)}.`);
  out.add(value, print);
}

async function assign(target: Expression, value: unknown, frame: Frame): Promise<void> {
  if (target.type === "Identifier") return void frame.names.set(target.value, value);
  if (target.type === "TupleLiteral") {
    const items = listOf(value);
    if (items.length !== target.value.length) {
      throw templateError(`cannot unpack ${items.length} items into ${target.value.length} names.`);
    }
    for (const [index, each] of target.value.entries()) await assign(each, items[index], frame);
    return;
  }
  const owner = target.type === "MemberExpression" && (await evaluate(target.object, frame));
  if (!(owner instanceof Namespace)) throw templateError("set takes a name, or a field of a namespace().");
  owner.set(fieldName(target as Member), value);
}

async function loop({ loopvar, iterable, body, defaultBlock }: For, frame: Frame, out: Fragment): Promise<void> {
  const filter = iterable.type === "SelectExpression" ? iterable : undefined;
  const frames: Frame[] = [];
  for (const item of listOf(await evaluate(filter?.lhs ?? iterable, frame))) {
    const inner = new Frame(new Map(), frame);
    await assign(loopvar, item, inner);
    if (!filter || isTruthy(await evaluate(filter.test, inner))) frames.push(inner);
  }
  const { length } = frames;
  if (length === 0) await execute(defaultBlock, frame, out);
  for (const [index0, inner] of frames.entries()) {
    const revindex = length - index0;
    const ends = { first: index0 === 0, last: revindex === 1 };
    inner.names.set("loop", { index0, index: index0 + 1, revindex, revindex0: revindex - 1, length, ...ends });
    if ((await execute(body, inner, out)) === "Break") break;
  }
}

/** A macro gives a fragment, so its text stays text and its values stay values. */
class MacroCall extends Callable {
  constructor(
    private readonly node: Macro,
    private readonly frame: Frame,
  ) {
    const parameters = node.args.map((arg) => (arg.type === "Identifier" ? arg.value : arg.key.value));
    super(parameters, (...args) => args);
  }

  async render(given: unknown[], caller: Frame): Promise<Fragment> {
    const inner = new Frame(new Map(), this.frame, caller);
    for (const [index, arg] of this.node.args.entries()) {
      const name = this.parameters[index] as string;
      let value = given[index];
      if (value === undefined) {
        value =
          arg.type === "Identifier"
            ? new Missing(`the macro was given no "${name}".`)
            : await evaluate(arg.value, inner);
      }
      inner.names.set(name, value);
    }
    return interpret(this.node.body, inner);
  }
}

async function execute(
  body: readonly Statement[],
  frame: Frame,
  out: Fragment,
): Promise<"Break" | "Continue" | undefined> {
  for (const node of body) {
    if (node.type === "Break" || node.type === "Continue") return node.type;
    if (node.type === "If") {
      const jump = await execute(isTruthy(await evaluate(node.test, frame)) ? node.body : node.alternate, frame, out);
      if (jump) return jump;
    } else if (node.type === "Set") {
      await assign(
        node.assignee,
        await (node.value ? evaluate(node.value, frame) : interpret(node.body, frame)),
        frame,
      );
    } else if (node.type === "For") await loop(node, frame, out);
    else if (node.type === "Macro") frame.names.set(node.name.value, new MacroCall(node, frame));
    else await output(node, frame, out);
  }
  return undefined;
}

/** Renders statements with the names of `frame`. */
export async function interpret(body: readonly Statement[], frame: Frame): Promise<Fragment> {
  const out = new Fragment();
  await execute(body, frame, out);
  return out;
}
