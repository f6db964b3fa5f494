/** Takes back what one DAG's wiring writes into caches, so that each graph is the one that it would be alone. */
import { types } from "node:util";

export class Journal {
  #undo: Map<object, () => void> | undefined;

  /** Runs `work`, and then restores all that it has saved. */
  during<T>(work: () => T): T {
    const undo = (this.#undo = new Map());
    try {
      return work();
    } finally {
      this.#undo = undefined;
      for (const restore of undo.values()) restore();
    }
  }

  /** Saves an object or a variable that is about to change. Gives whether it can be restored. */
  save(target: object): boolean {
    if (!this.#undo) return false;
    const restore = this.#undo.get(target) ?? snapshot(target);
    if (restore) this.#undo.set(target, restore);
    return restore !== undefined;
  }
}

function snapshot(target: object): (() => void) | undefined {
  if (Object.getPrototypeOf(target) === Map.prototype && types.isMap(target)) {
    const entries = [...target];
    return () => {
      target.clear();
      for (const [key, value] of entries) target.set(key, value);
    };
  }
  // Other built-in objects keep their state where no property shows it.
  if (!/^\[object (Object|Array|Function)\]$/.test(Object.prototype.toString.call(target))) return undefined;
  const properties = Object.getOwnPropertyDescriptors(target);
  return () => {
    for (const key of Reflect.ownKeys(target)) Reflect.deleteProperty(target, key);
    for (const key of Reflect.ownKeys(properties)) Reflect.defineProperty(target, key, properties[key as string]!);
  };
}
