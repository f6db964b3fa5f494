/** Words a failure of evaluation: from the use, along the statements that the value came through, to its cause. */
import { messageOf } from "@taskflow/sdk/errors";
import { ts } from "ts-morph";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose, type Diagnostic, type Note } from "../diagnostics/diagnostic.js";
import { spanOf } from "../diagnostics/span.js";
import type { Failure } from "./machine.js";
import { packageOf } from "./packages/code.js";
import { findDeclaration } from "./syntax.js";
import { causeOfFault, isObject, Stop, Thrown, Unknown, type CauseKind } from "./unknown.js";

const READ_IN_TASK = "read it in a task and map over the result with .expand().";

const FIXES: Record<Exclude<CauseKind, "reported">, string> = {
  reference: "Pass the reference to a task, and do this there. To branch on it, use match() or @task.branch().",
  environment: `Use a constant. Otherwise ${READ_IN_TASK}`,
  clock: "Use a constant, or read the time in a task, where context().logicalDate is the run's own date.",
  random: "Use a constant, or draw the value in a task and pass its result on.",
  runtime:
    "Wiring runs once, at build time. Move this into a @task() method, and pass its result on or map over it with .expand().",
  locale: "Use the UTC or locale-free form of the method, or do this in a task.",
  external: `Use pure code, of the project or of a package. Otherwise ${READ_IN_TASK}`,
  changed: "Keep what wiring reads in a constant that nothing changes, and change a copy of it instead.",
  write: "Change a copy, such as [...list] or list.toSorted(), or a variable declared inside the wiring.",
  unsupported: "Move this into a task, or write it with what docs/build-time-code.md lists.",
  budget: "Check that the loop or recursion ends. For many items, map one task over them with .expand().",
  error: "Correct the code: it would fail in the same way if it ran.",
  internal:
    "This is a fault in Taskflow, and not in your code. Report it, and meanwhile write this line in another way.",
};

const LOCAL_PACKAGE =
  "Have the package work in UTC, as date-fns does with the dates of @date-fns/utc, or do this in a task.";

const LONGEST_QUOTE = 60;
const LONGEST_TRAIL = 8;

/** Without the failures inside a package that follow another in the same call of it. */
export function firstOfEachCall(failures: readonly Failure[]): Failure[] {
  const calls = new Set<ts.Node>();
  return failures.filter((failure) => {
    const site = siteOf(failure);
    return site === failure.error.node || (!calls.has(site) && calls.add(site));
  });
}

/** The user can change only the project's own code, so a mistake in a package is shown at the call that led there. */
function siteOf({ error, callers }: Failure): ts.Node {
  return (packageOf(error.node) && callers.find((call) => !packageOf(call))) ?? error.node;
}

/** The diagnostic for a failure, or nothing if it only follows from another. */
export function explain({ error: raised, callers }: Failure, root: string): Diagnostic | undefined {
  const fault = raised instanceof Thrown && causeOfFault(raised.value);
  const error = fault ? new Stop(new Unknown(fault), fault.node!) : raised;
  const inPackage = packageOf(error.node);
  const site = siteOf({ error, callers });
  const note = (node: ts.Node, message: string): Note => ({ message, span: spanOf(root, node) });
  const called = callers
    .filter((call) => !packageOf(call))
    .slice(0, 3)
    .filter((call) => !contains(call, site))
    .map((call) => note(call, "It is called from here."));
  if (error instanceof Thrown) {
    const isReadable = error.value instanceof Error ? typeof error.value.message === "string" : !isObject(error.value);
    const message = isReadable ? `This throws at build time: ${messageOf(error.value)}` : "This throws at build time.";
    return diagnose(EXTRACTION.error, { message, span: spanOf(root, site), trail: called, fix: FIXES.error });
  }
  const { kind, node = error.node, predicate, fix } = error.unknown.cause;
  if (kind === "reported") return undefined;
  const owner = packageOf(node);
  const cause = `${subject(node)}${owner ? `, in the package ${owner.name},` : ""} ${predicate}.`;
  const trail = stepsOf(error).map((step) => note(step, describe(step)));
  if (node !== site && !contains(site, node)) trail.push(note(node, cause));
  const declaration = kind === "reference" && ts.isIdentifier(node) ? findDeclaration(node) : undefined;
  if (declaration) trail.push(note(declaration.name, `${subject(node)} gets the reference here.`));
  return diagnose(EXTRACTION[kind], {
    message: error.needer
      ? `${inPackage ? "This call" : error.needer} needs a value that is known at build time. ${cause}`
      : cause,
    span: spanOf(root, site),
    trail: [...trail, ...called],
    fix: fix ?? (owner && kind === "locale" ? LOCAL_PACKAGE : FIXES[kind]),
  });
}

/** One node for each statement on the way. */
function stepsOf({ unknown, node }: Stop): ts.Node[] {
  const nodes: ts.Node[] = [];
  const statements = new Set([statementOf(node)]);
  for (let step = unknown.steps; step; step = step.previous) {
    if (!statements.has(statementOf(step.node)) && !packageOf(step.node)) nodes.push(step.node);
    statements.add(statementOf(step.node));
  }
  return nodes.length > LONGEST_TRAIL ? nodes.toSpliced(LONGEST_TRAIL / 2, nodes.length - LONGEST_TRAIL) : nodes;
}

function statementOf(node: ts.Node): ts.Node | undefined {
  return ts.findAncestor(node, (each) => ts.isStatement(each) || ts.isClassElement(each) || ts.isParameter(each));
}

function describe(step: ts.Node): string {
  if (ts.isTryStatement(step)) return "A build cannot tell whether this `try` throws.";
  if (ts.isReturnStatement(step)) return "It is returned here.";
  return ts.isMemberName(step) ? `${subject(step)} gets its value here.` : "What this does depends on it.";
}

function subject(node: ts.Node): string {
  if (ts.isIterationStatement(node, false)) return "This loop";
  const text = node.getText().replace(/\s+/g, " ");
  return `\`${text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text}\``;
}

function contains(outer: ts.Node, inner: ts.Node): boolean {
  return ts.findAncestor(inner, (each) => each === outer) !== undefined;
}
