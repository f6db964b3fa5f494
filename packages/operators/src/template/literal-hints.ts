/** Finds what the string literals of a printed expression say about its text. */
import { flatten, literalText, type Expression, type Node } from "@taskflow/sdk/jinja/ast";
import type { Hints, Replacement } from "../fragment.js";
import type { Source } from "./frame.js";

const known = new WeakMap<Expression, Hints>();
const assignments = new WeakMap<readonly Node[], Map<string, Expression[]>>();

/** For each name, the expressions that a `set`, a `with` or a `for` of the file gives it. */
function assignedIn({ body }: Source): Map<string, Expression[]> {
  let found = assignments.get(body);
  if (found) return found;
  assignments.set(body, (found = new Map()));
  for (const node of flatten(body)) {
    if ((node.type !== "set" && node.type !== "for") || node.target.type !== "name") continue;
    const value = node.type === "set" ? node.value : node.iterable;
    // What a block or a macro prints has hints of its own.
    if (value.type === "macro" || value.type === "capture") continue;
    found.set(node.target.name, [...(found.get(node.target.name) ?? []), value]);
  }
  return found;
}

/** The name of the filter or method that a node calls. */
function calledBy(node: Node): string | undefined {
  if (node.type === "filter") return node.name;
  return node.type === "call" && node.callee.type === "attribute" ? node.callee.name : undefined;
}

/** The arguments that steer a call, such as those of `replace` or `split`. Those of `default` and `get` may be its result. */
function settingsOf(node: Node): Node[] {
  if (node.type !== "filter" && node.type !== "call") return [];
  return /^(d|default|get)$/.test(calledBy(node) ?? "") ? [] : node.args.map(({ value }) => value);
}

/** The arguments of `| replace`, `.replace()` or `| map("replace")`, if both are literals. */
function replacementOf(node: Node): Replacement[] {
  if (node.type !== "filter" && node.type !== "call") return [];
  const called = calledBy(node);
  const texts = node.args.map(({ value }) => literalText(value));
  const [name, from, to] = called === "map" ? texts : [called, ...texts];
  return name === "replace" && from && to ? [{ from, to }] : [];
}

/** The hints of an expression, and of those that were assigned to the names in it. */
export function hintsOf(expression: Expression, source: Source): Hints {
  let hints = known.get(expression);
  if (hints) return hints;
  const nodes = new Set(flatten([expression]));
  for (const node of nodes) {
    if (node.type === "name") for (const more of flatten(assignedIn(source).get(node.name) ?? [])) nodes.add(more);
  }
  const settings = new Set([...nodes].flatMap(settingsOf));
  hints = {
    literals: [...nodes].flatMap((node) => (!settings.has(node) && literalText(node)) || []),
    replacements: [...nodes].flatMap(replacementOf),
  };
  known.set(expression, hints);
  return hints;
}
