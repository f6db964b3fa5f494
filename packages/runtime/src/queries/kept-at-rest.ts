import type { Store } from "../store.js";
import type { RunRow } from "../store/rows.js";

/** Caches `read` for the last `most` runs that have ended and have no owner, since pages are read again at every change. */
export function keptAtRest<Value>(most: number, read: (store: Store, run: RunRow) => Promise<Value>): typeof read {
  const kept = new Map<string, Value>();
  return async (store, run) => {
    const version = `${run.run_id} ${run.ended_at} ${run.changed_at}`;
    const value = kept.get(version) ?? (await read(store, run));
    if (run.ended_at !== null && run.owner === null) kept.set(version, value);
    if (kept.size > most) kept.delete(kept.keys().next().value!);
    return value;
  };
}
