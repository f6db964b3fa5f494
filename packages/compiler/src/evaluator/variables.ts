import { ts } from "ts-morph";
import { globalValue, isKnownGlobal } from "./builtins.js";
import { escape } from "./effects/skip.js";
import { changedFromOutside, sharedWrite } from "./members.js";
import { UNINITIALIZED, type Binding, type Scope } from "./scope.js";
import { accessKey, unwrap } from "./syntax.js";
import { fault, refuse, Unknown } from "./unknown.js";

/** The value of a variable or a global. */
export function readVariable(name: string, scope: Scope, node: ts.Node): unknown {
  const binding = scope.lookup(name);
  const value = binding ? binding.value : globalValue(name);
  // Reading a global that does not exist throws.
  if (!binding && !(name in globalThis)) scope.machine.doubts++;
  if (value === UNINITIALIZED) throw fault(ReferenceError, node, "is used before it is initialised");
  return scope.machine.heap.see(value, node);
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
  if (binding.value === UNINITIALIZED) throw fault(ReferenceError, node, "assigns to a variable before it is declared");
  if (binding.constant) throw fault(TypeError, node, "assigns to a constant");
  if (machine.heap.isSettled(binding)) {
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
