/**
 * Keeps a run's stored expansions as its graph has them. A new graph may have to fetch lists before it can report them
 * all again, and until then the stored ones stand, so that readers and commands still find the run's items.
 */
import { mapKey } from "../graph/map-key.js";
import type { Change } from "../graph/types.js";
import { EXPANSIONS } from "../store/rows.js";
import type { Engine } from "./engine.js";
import { instanceKey, type LiveRun } from "./live-run.js";

export function recordExpansion(
  { loop }: Engine,
  run: LiveRun,
  { id, scope, length }: Extract<Change, { type: "expanded" }>,
): void {
  const row = { run_id: run.id, id, map_key: mapKey(scope), length };
  if (run.unconfirmed) {
    const key = instanceKey(id, row.map_key);
    const stored = run.unconfirmed.get(key);
    run.unconfirmed.delete(key);
    if (stored?.length === length) return;
  }
  run.touched = true;
  loop.writes.put(EXPANSIONS, row);
}

/** Removes the expansions that the graph did not report again, once it has all the values that it asked for. */
export function dropUnconfirmed({ loop }: Engine, run: LiveRun): void {
  if (!run.unconfirmed || run.fetching > 0) return;
  for (const row of run.unconfirmed.values()) loop.writes.remove(EXPANSIONS, row);
  run.touched ||= run.unconfirmed.size > 0;
  run.unconfirmed = undefined;
}
