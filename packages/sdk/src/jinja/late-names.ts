import { childrenOf, type Node, type Statement } from "./ast.js";

/** The nodes under this one that Jinja runs in the same scope. */
function inSameScope(node: Node): Node[] {
  if (node.type === "for") return [node.iterable];
  if (node.type === "with") return node.assignments.map(({ value }) => value);
  return ["macro", "capture", "block"].includes(node.type) ? [] : childrenOf(node);
}

function namesIn(node: Node): string[] {
  const nodes = [node];
  for (const each of nodes) for (const child of inSameScope(each)) nodes.push(child);
  return nodes.flatMap((each) => (each.type === "name" ? [each.name] : []));
}

/**
 * The names that a file's top level sets before it reads them. Jinja never looks these up in the context, so a loop or a
 * macro that runs before the `set` finds them undefined.
 */
export function lateNames(body: readonly Statement[]): Set<string> {
  const [read, late] = [new Set<string>(), new Set<string>()];
  for (const node of body) {
    for (const name of namesIn(node.type === "set" ? node.value : node)) read.add(name);
    if (node.type !== "set" || node.target.type === "attribute") continue;
    for (const name of namesIn(node.target)) if (!read.has(name)) late.add(name);
  }
  return late;
}
