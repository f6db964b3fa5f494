import { types } from "node:util";
import { ts } from "ts-morph";
import { globalValue, isKnownGlobal } from "./builtins.js";
import { escape } from "./effects/skip.js";
import { changedFromOutside, mayWriteSettled, sharedWrite } from "./members.js";
import { initializesLazily } from "./memos.js";
import { packageOf } from "./packages/code.js";
import { packageGlobal } from "./packages/globals.js";
import { UNINITIALIZED, type Binding, type Scope } from "./scope.js";
import { accessKey, unwrap } from "./syntax.js";
import { fault, isObject, refuse, Stop, Unknown, unknownAt, type Thrown } from "./unknown.js";

/** The value of a variable or a global. */
export function readVariable(name: string, scope: Scope, node: ts.Node): unknown {
  const binding = scope.lookup(name);
  const value = binding ? binding.value : globalAt(name, node);
  // Reading a global that does not exist throws.
  if (!binding && !(name in globalThis)) scope.machine.doubt(scope.machine.heap.see(value, node) as Unknown);
  if (value === UNINITIALIZED) throw uninitialized(name, scope, node);
  return scope.machine.heap.see(value, node);
}

function uninitialized(name: string, scope: Scope, node: ts.Node): Stop | Thrown {
  let top = scope;
  while (top.parent) top = top.parent;
  const isOfModule = top.bindings.get(name) === scope.lookup(name);
  return isOfModule ? new Stop(tooEarly(node), node) : fault(ReferenceError, node, "is used before it is initialised");
}

/** A module's variable before its declaration has run. Node throws there, and a bundle gives `undefined`. */
export function tooEarly(node: ts.Node | undefined): Unknown {
  const fix = "Move its declaration before this use, or break the cycle of imports that delays it.";
  return unknownAt("error", node, "is used before it is initialised", fix);
}

/** A global's value, as the code at `node` sees it. */
export function globalAt(name: string, node: ts.Node): unknown {
  const value = globalValue(name);
  return value instanceof Unknown && packageOf(node) ? packageGlobal(name) : value;
}

/** The known global that `globalThis.Name` names. The rest of the global object is unknown. */
export function globalNamedBy(node: ts.AccessExpression, scope: Scope): unknown {
  const holder = unwrap(node.expression);
  if (!ts.isIdentifier(holder) || (holder.text !== "globalThis" && holder.text !== "global")) return undefined;
  const name = accessKey(node);
  return isKnownGlobal(name) && !scope.lookup(holder.text) ? globalValue(name) : undefined;
}

/** Gives a declared variable its first value. */
export function initialize(name: string, value: unknown, scope: Scope, node: ts.Node): void {
  store(scope.lookup(name)!, value, scope, node);
}

/** `name = value`. */
export function assignVariable(name: string, value: unknown, scope: Scope, node: ts.Node): void {
  const { machine } = scope;
  const binding = scope.lookup(name);
  if (!binding) throw refuse("unsupported", node, "assigns to a global");
  if (binding.value === UNINITIALIZED) throw uninitialized(name, scope, node);
  if (binding.constant) throw fault(TypeError, node, "assigns to a constant");
  // A constant that a package makes on first use is the same whoever comes first.
  const isConstant =
    (!isObject(value) || types.isRegExp(value)) && machine.heap.packages.owners.has(binding) && initializesLazily(node);
  if (machine.heap.isSettled(binding) && !isConstant && !mayWriteSettled(binding, binding, machine, node)) {
    if (!machine.tolerant) throw sharedWrite(node);
    machine.heap.lose(binding, changedFromOutside(node));
  }
  store(binding, value, scope, node);
}

function store(binding: Binding, value: unknown, scope: Scope, node: ts.Node): void {
  if (binding.watcher) escape([value], binding.watcher, scope.machine);
  if (binding.lost) (binding.value as Unknown).holds.push(value);
  else binding.value = value instanceof Unknown ? value.through(node) : value;
}
