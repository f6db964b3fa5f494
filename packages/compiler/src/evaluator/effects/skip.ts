/** Code that a build cannot run is skipped, and everything that it could have changed becomes unknown. */
import type { ts } from "ts-morph";
import { isBuiltinObject, type Builtin } from "../builtins.js";
import { noteSkippedYields } from "../generators.js";
import type { Code } from "../heap.js";
import type { Machine } from "../machine.js";
import { changedBuiltin } from "../members.js";
import { packageOf } from "../packages/code.js";
import type { Scope } from "../scope.js";
import { valueNames } from "../syntax.js";
import { isObject, Stop, Unknown, unknownAt } from "../unknown.js";
import { abandon, type Roots } from "./abandon.js";
import { Analysis, TooLarge } from "./analysis.js";
import { accessorsOf, callHooks } from "./hooks.js";
import { call, callBuiltin, callMethod, invoke } from "./invoke.js";
import { Fresh, Inside, Sketch, type Objects } from "./sets.js";
import { walk } from "./walk.js";

/** How much work, roughly in nodes and set members, one analysis may do. Less is allowed once some have overrun. */
const WORK_FOR_SKIP = 200_000;
const WORK_FOR_TASKS = 1_000_000;

/** Skips statements or expressions. Gives `reason`, which now holds what they might have given. */
export function skip(nodes: readonly ts.Node[], scope: Scope, reason: Unknown): Unknown {
  scope.machine.doubt(reason);
  noteSkippedYields(nodes, scope, reason);
  return analyse(scope.machine, reason, { code: nodes.map((node) => ({ node, scope })) }, (analysis) =>
    nodes.flatMap((node) => walk(analysis, node, scope)),
  );
}

/** Skips a call of an interpreted function. */
export function skipCall(code: Code, self: unknown, args: unknown[], reason: Unknown): Unknown {
  const sketch = new Sketch(code.node, code.scope, code.home);
  return analyse(code.scope.machine, reason, { code: [code], values: [self, ...args] }, (analysis) =>
    invoke(analysis, sketch, analysis.of([self]), { listed: args.map((arg) => analysis.of([arg])) }),
  );
}

/** Skips a call of a built-in. */
export function skipBuiltin(
  builtin: Builtin,
  self: unknown,
  args: unknown[],
  node: ts.Node,
  reason: Unknown,
  machine: Machine,
): Unknown {
  return analyse(machine, reason, { values: [self, ...args] }, (analysis) =>
    callBuiltin(analysis, builtin, analysis.of([self]), { listed: args.map((arg) => analysis.of([arg])) }, node),
  );
}

interface UnknownCall {
  fn: Unknown;
  self: unknown;
  /** The method's name, if it is spelled out. */
  name: string | undefined;
  args: unknown[];
  node: ts.Node;
}

/** Skips a call of an unknown function. */
export function skipUnknownCall(
  { fn, self, name, args, node }: UnknownCall,
  result: Unknown,
  machine: Machine,
): Unknown {
  const blame = (at: ts.Node | undefined): Unknown =>
    // A date's local setter is the reason itself.
    fn.cause.kind === "locale"
      ? result
      : new Unknown({
          kind: "changed",
          node: at ?? node,
          predicate: "is not run by a build, and may change it",
          fix: "Pass it a copy, or freeze the object with Object.freeze().",
          package: fn.cause.package,
        });
  analyse(
    machine,
    result,
    { values: [fn, self, ...args] },
    (analysis) => {
      const given = { listed: args.map((arg) => analysis.of([arg])) };
      // A method of a known object, or of a built-in such as a date, may be any function.
      if (self instanceof Unknown) return callMethod(analysis, analysis.of([self]), name, given, node);
      if (fn.cause.kind !== "locale" || name?.startsWith("set")) analysis.escape(analysis.of([self]), node);
      return call(analysis, analysis.of([fn]), analysis.of([self]), given, node);
    },
    blame,
  );
  result.holds.push(...args);
  return result;
}

/** Skips the getters, or the conversion, that an operation with an unknown operand may run on its known one. */
export function skipHooks(
  value: unknown,
  kind: "getters" | "conversion",
  node: ts.Node,
  reason: Unknown,
  machine: Machine,
): Unknown {
  if (!isObject(value) || value instanceof Unknown || machine.heap.isForeign(value)) return reason;
  return analyse(machine, reason, { values: [value] }, (analysis) =>
    kind === "conversion"
      ? callHooks(analysis, [value], node)
      : accessorsOf(analysis, value).flatMap((fn) => invoke(analysis, fn, [value], {})),
  );
}

/** Hands values to code that a build does not run. */
export function escape(values: unknown[], reason: Unknown, machine: Machine): void {
  analyse(machine, reason, { values }, (analysis) => (analysis.escape(analysis.of(values), undefined), []));
}

/**
 * Makes unknown the state of modules that these methods change. They run long after the graph is fixed, so what a
 * package does with its arguments cannot make the graph wrong, and is not held against them.
 */
export function skipTasks(tasks: { method: object; prototype: object }[], machine: Machine): void {
  const opaque = unknownAt("external", undefined, "is not known");
  const analysis = new Analysis(machine, false, opaque, WORK_FOR_TASKS);
  const suspects = tasks.filter(({ method }) => mayReachState(method, machine));
  try {
    analysis.complete(() => {
      for (const { method, prototype } of suspects) invoke(analysis, method, [prototype], {});
    });
  } catch (error) {
    // For the same reason, what has been found by then is enough.
    if (!isTooLarge(error)) throw error;
  }
  const prototypes = new Set(tasks.map(({ prototype }) => prototype));
  const blame = (node: ts.Node | undefined): Unknown => unknownAt("changed", node, "changes it when a task runs");
  const { heap } = machine;
  heap.forTasks(() => {
    for (const { target, key, node, isGuess } of analysis.writes)
      if (!prototypes.has(target) && !heap.packages.owners.has(target))
        heap.distrust(target, blame(node), key, isGuess);
    for (const [binding, node] of analysis.assignments) heap.lose(binding, blame(node));
  });
}

/** Whether a function names anything of a module's that could change, or lead to what could. Many tasks do not. */
function mayReachState(fn: object, { heap }: Machine): boolean {
  const code = heap.code.get(fn);
  if (!code) return false;
  for (const name of valueNames(code.node)) {
    if (name === "this") return true;
    const binding = code.scope.lookup(name);
    if (!binding) continue;
    const { value, constant } = binding;
    if (!constant || (value instanceof Unknown ? value.holds.length > 0 : isObject(value) && !heap.isForeign(value)))
      return true;
  }
  return false;
}

function analyse(
  machine: Machine,
  reason: Unknown,
  roots: Roots,
  pass: (analysis: Analysis) => Objects,
  blame = (node: ts.Node | undefined): Unknown => (node ? reason.through(node) : reason),
): Unknown {
  const opaque = new Unknown({ ...reason.cause, inert: false });
  let analysis = new Analysis(machine, true, opaque, WORK_FOR_SKIP / (1 + machine.overruns) ** 1.5);
  let held: Objects = [];
  try {
    analysis.complete(() => {
      analysis.held.add(pass(analysis));
      held = realObjects(analysis, analysis.held.read());
    });
  } catch (error) {
    if (!isTooLarge(error)) throw error;
    machine.overruns = Math.min(machine.overruns + 1, 30);
    machine.heap.ledger.isSpoilt = true;
    analysis = new Analysis(machine, true, opaque, Infinity);
    abandon(analysis, roots);
    held = analysis.held.read();
  }
  const { heap, tolerant } = machine;
  if (analysis.givesCode) reason.cause = { ...reason.cause, inert: false };
  for (const object of held) if (object !== reason) reason.holds.push(object);
  const because = (node: ts.Node | undefined): Unknown => blame(node).with([reason]);
  // Wiring that is skipped has failed, and must not spoil the modules for other DAGs.
  for (const { target, key, node, isGuess } of analysis.writes) {
    if (isGuess && heap.packages.owners.has(target)) continue;
    // Packages pass built-ins around to look at them. To take that for a change would spoil them for every other file.
    if (isGuess && node && packageOf(node) && isBuiltinObject(target)) continue;
    if (tolerant && node && isBuiltinObject(target)) heap.additions.add(target, key, changedBuiltin(node).unknown);
    else if (tolerant || !heap.isSettled(target)) heap.distrust(target, because(node), key, isGuess);
  }
  for (const [binding, node] of analysis.assignments)
    if (tolerant || !heap.isSettled(binding)) heap.lose(binding, because(node));
  if (!tolerant) return reason;
  for (const binding of analysis.watched) binding.watcher ??= blame(undefined);
  for (const decorator of analysis.dags) machine.fail(new Stop(reason, decorator, "This DAG"));
  return reason;
}

function isTooLarge(error: unknown): boolean {
  return error instanceof TooLarge || error instanceof RangeError;
}

/** Stand-ins do not outlive the analysis: the real objects in them are kept, and their functions count as escaped. */
function realObjects(analysis: Analysis, objects: Objects): Objects {
  const found = new Set(objects);
  for (const object of found) {
    if (object instanceof Fresh) for (const member of object.get(undefined)) found.add(member);
    else if (object instanceof Inside) found.add(object.root);
    else if (object instanceof Sketch) {
      analysis.givesCode = true;
      analysis.escape([object], undefined);
    }
  }
  return [...found].filter(
    (object) => !(object instanceof Fresh || object instanceof Inside || object instanceof Sketch),
  );
}
