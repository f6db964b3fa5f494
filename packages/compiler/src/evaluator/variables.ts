import type { ts } from "ts-morph";
import { globalValue } from "./builtins.js";
import { escape } from "./effects/skip.js";
import { changedFromOutside, sharedWrite } from "./members.js";
import { UNINITIALIZED, type Binding, type Scope } from "./scope.js";
import { refuse, Unknown } from "./unknown.js";

/** The value of a variable or a global. */
export function readVariable(name: string, scope: Scope, node: ts.Node): unknown {
  const binding = scope.lookup(name);
  const value = binding ? binding.value : globalValue(name);
  if (value === UNINITIALIZED) throw refuse("error", node, "is used before it is initialised");
  return scope.machine.heap.see(value, node);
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
  if (binding.value === UNINITIALIZED) throw refuse("error", node, "assigns to a variable before it is declared");
  if (binding.constant) throw refuse("error", node, "assigns to a constant");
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
