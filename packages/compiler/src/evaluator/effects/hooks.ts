/** The code that JavaScript calls by itself, as the analysis sees it: conversions, iterators and accessors. */
import type { ts } from "ts-morph";
import { builtinOf, isBuiltinObject } from "../builtins.js";
import { chainOf, findProperty } from "../properties.js";
import { Unknown } from "../unknown.js";
import type { Analysis } from "./analysis.js";
import { invoke } from "./invoke.js";
import { Fresh, Inside, NONE, Sketch, unionOf, type Objects } from "./sets.js";

const HOOKS = [Symbol.iterator, Symbol.toPrimitive, "toString", "valueOf", "toJSON"];

/** Goes through what iterating the objects, or turning them into text, may call. Gives what their iterators yield. */
export function callHooks(analysis: Analysis, objects: Objects, node: ts.Node): Objects {
  const yielded: Objects[] = [];
  const found = new Set(objects);
  for (const object of found) {
    // The text of a list is made of the text of its items.
    const inner = object instanceof Fresh || Array.isArray(object) ? analysis.members([object], undefined) : NONE;
    for (const item of inner) found.add(item);
    for (const hook of hooksOf(analysis, object, node)) {
      const iterators = invoke(analysis, hook, [object], {});
      for (const step of ["next", "return"].flatMap((name) => analysis.members(iterators, name)))
        yielded.push(analysis.members(invoke(analysis, step, iterators, {}), "value"));
    }
  }
  return unionOf(yielded);
}

function hooksOf(analysis: Analysis, object: object, node: ts.Node): Objects {
  const { heap } = analysis.machine;
  if (object instanceof Fresh)
    return HOOKS.flatMap((key) => object.get(String(key))).filter((fn) => fn instanceof Sketch);
  if (object instanceof Unknown || object instanceof Inside || object instanceof Sketch || heap.isForeign(object))
    return NONE;
  // Reading a native iterator uses it up.
  if (builtinOf(findProperty(object, "next")?.value)) analysis.write([object], undefined, NONE, node);
  return analysis.once(object, "hooks", () =>
    HOOKS.map((key) => findProperty(object, key)?.value as object).filter((fn) => heap.code.has(fn)),
  );
}

/** The interpreted getters and setters that reading or writing an unknown key of the object may run. */
export function accessorsOf(analysis: Analysis, object: object): Objects {
  const { heap } = analysis.machine;
  if (Array.isArray(object) || ArrayBuffer.isView(object) || heap.isForeign(object) || heap.namespaces.has(object))
    return NONE;
  return analysis.once(object, "accessors", () =>
    [...chainOf(object).filter((each) => !isBuiltinObject(each)), heap.privates.get(object) ?? {}]
      .flatMap((holder) => Reflect.ownKeys(holder).map((key) => Object.getOwnPropertyDescriptor(holder, key)!))
      .flatMap(({ get, set }) => [get, set] as object[])
      .filter((fn) => heap.code.has(fn)),
  );
}
