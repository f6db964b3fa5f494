import type { ts } from "ts-morph";
import { callValue } from "./calls.js";
import { ITEMS_PER_STEP } from "./inspect.js";
import type { Machine } from "./machine.js";
import { getMember, mayWrite } from "./members.js";
import { isObject, refuse } from "./unknown.js";

/** The items of an iterable, one at a time, so that a loop sees what its body adds. */
export function* iterate(value: unknown, machine: Machine, node: ts.Node, needer: string): Generator<unknown> {
  machine.need(value, node, needer);
  const { heap } = machine;
  const method: unknown = value === undefined || value === null ? undefined : Object(value)[Symbol.iterator];
  if (typeof method !== "function")
    throw refuse("error", node, "is not a list, nor anything else that can be iterated");
  if (heap.code.has(method)) {
    const iterator = machine.need(callValue(method, value, [], machine, node), node, needer);
    const read = (from: unknown, key: string): unknown =>
      machine.need(getMember(from, key, machine, node), node, needer);
    for (;;) {
      const step = machine.need(callValue(read(iterator, "next"), iterator, [], machine, node), node, needer);
      if (read(step, "done")) return;
      yield getMember(step, "value", machine, node);
    }
  }
  // Reading from an iterator, as opposed to a collection, uses it up.
  if (isObject(value) && "next" in value && !mayWrite(value, undefined, [], machine, node)) {
    machine.need(heap.see(value, node), node, needer);
  }
  for (const item of value as Iterable<unknown>) {
    machine.spend(node, 1 / 8);
    yield heap.see(item, node);
    if (isObject(value)) machine.need(heap.see(value, node), node, needer);
  }
}

/** All the items of an iterable. */
export function toList(value: unknown, machine: Machine, node: ts.Node, needer: string): unknown[] {
  if (Array.isArray(value) && value[Symbol.iterator] === Array.prototype.values) {
    machine.spend(node, value.length / ITEMS_PER_STEP);
    return [...value];
  }
  const items: unknown[] = [];
  for (const item of iterate(value, machine, node, needer)) machine.allow(node, items.push(item), "items");
  return items;
}
