import { useSyncExternalStore } from "react";
import { PREFIX } from "./prefix.js";

/** A value that lives outside React and that components can follow. */
export interface Store<Value> {
  get(): Value;
  set(value: Value): void;
  subscribe(listener: () => void): () => void;
}

/** A store that starts at `value`. */
export function createStore<Value>(value: Value): Store<Value> {
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** A store that the browser remembers, and keeps the same in all its tabs. */
export function savedStore<Value extends string>(name: string, initial: NoInfer<Value>): Store<Value> {
  const key = `taskflow${PREFIX}.${name}`;
  const read = (): Value => (localStorage.getItem(key) as Value | null) ?? initial;
  const store = createStore(read());
  addEventListener("storage", (event) => event.key === key && store.set(read()));
  return {
    ...store,
    set(value) {
      localStorage.setItem(key, value);
      store.set(value);
    },
  };
}

/** The store's value; the component renders again when it changes. */
export function useStore<Value>(store: Store<Value>): Value {
  return useSyncExternalStore(store.subscribe, store.get);
}
