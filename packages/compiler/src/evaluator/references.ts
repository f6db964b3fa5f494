/** A reference stands for a value that exists only in a run, so build-time code may pass it on but not look at it. */
import { isReference } from "@taskflow/sdk/graph/reference";
import { ts } from "ts-morph";
import type { Machine } from "./machine.js";
import { packageOf } from "./packages/code.js";
import { findDeclaration, Kind, unwrap } from "./syntax.js";
import { refuse, Stop, unknownAt } from "./unknown.js";

export { isReference };

const PREDICATE = "is a reference to a value that exists only when the DAG runs";

const FIXES: [RegExp, string][] = [
  [
    /condition|switch/,
    "Branch with match(), @task.branch() or @task.shortCircuit(). chain() ignores undefined, so it needs no test.",
  ],
  [/loop/, "Map over it with .expand(), or read one item as a field: list[0]."],
  [/spread/, "Pass it whole, name each field that you need, join lists with concat(), or map over it with .expand()."],
  [/destructuring/, "Read each part by itself, as in list[0] or result.rows."],
  [/await/, "Remove `await`, and pass the reference to the next task: that makes the edge."],
  [/string/, "Pass the reference to a task, and build the text there."],
];

/** The `Stop` for code that looks at a reference. */
export function misuse(node: ts.Node, needer: string): Stop {
  const fix = FIXES.find(([pattern]) => pattern.test(needer))?.[1];
  return new Stop(unknownAt("reference", node, PREDICATE, fix), node, needer);
}

/** The `Stop` for `rows.map(...)`, where `rows` is a reference. */
export function calledReference(node: ts.Node): Stop {
  const fix = "Do this inside a task, or map a task over the list with .expand().";
  return refuse("reference", node, "calls a method of a value that exists only when the DAG runs", fix);
}

/**
 * Whether the code shows that `node` holds a reference only some of the time, as in `let last: XComArg | undefined`
 * or `tasks.get(id)`, or it has held nothing before. A test of it then asks whether the reference is there, not what its value will be.
 */
export function isOptional(node: ts.Expression, machine: Machine): boolean {
  const inner = unwrap(node);
  if (machine.isLookup(inner) || isNothing(inner)) return true;
  if (ts.isBinaryExpression(inner) && isCarried(inner, machine)) return isOptional(inner.right, machine);
  if (ts.isConditionalExpression(inner)) return isNothing(inner.whenTrue) || isNothing(inner.whenFalse);

  if (!ts.isIdentifier(inner)) return false;
  const declaration = findDeclaration(inner);
  if (!declaration || !ts.isIdentifier(declaration.name)) return false;
  if (ts.isParameter(declaration) && (declaration.questionToken || isCarried(inner, machine))) return true;
  if (ts.isParameter(declaration) && isFilter(declaration.parent.parent)) return true;
  if (declaration.type) return ts.isUnionTypeNode(declaration.type);
  const { initializer } = declaration;
  return initializer !== undefined && initializer.end <= inner.pos && isOptional(initializer, machine);
}

/**
 * Whether `node` is code of a package that was given no reference as an argument. A reference that it meets is then an
 * item of a collection, which it may tell from a list, from nothing and from other references.
 */
export function isCarried(node: ts.Node, machine: Machine): boolean {
  return !machine.packageCall?.hasReference && packageOf(node) !== undefined;
}

function isFilter(node: ts.Node): boolean {
  return (
    ts.isCallExpression(node) &&
    ts.isPropertyAccessExpression(node.expression) &&
    node.expression.name.text === "filter"
  );
}

function isNothing(node: ts.Expression): boolean {
  const inner = unwrap(node);
  return inner.kind === Kind.NullKeyword || (ts.isIdentifier(inner) && inner.text === "undefined");
}
