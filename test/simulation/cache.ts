/** Tasks with `cache`, on the store's real entries. Each instance of a task has the same key in every run. */
import { mapKey } from "@taskflow/runtime/graph/map-key";
import type { Outcome } from "@taskflow/runtime/runners/types";
import { type CacheStore, cacheStore } from "@taskflow/runtime/store/cache";
import type { Database } from "@taskflow/runtime/store/database";
import type { Attempt } from "./invariants.js";
import type { Change } from "./store.js";
import type { World } from "./world.js";

const DIGEST = "reads";
const keyOf = ({ task, mapIndex }: Attempt) => ({ task: task.id, code: "code", args: mapKey(mapIndex) });
export const idOf = ({ runId, task, mapIndex, number }: Attempt) => ({
  runId,
  taskId: task.id,
  mapIndex,
  attempt: number,
});

export class Cache {
  /** The runs of which a clear has been confirmed. */
  readonly cleared = new Set<string>();
  readonly #store: CacheStore;
  readonly #hits = new Map<Attempt, Outcome>();
  /** The value that each attempt computed itself, by its instance and number. */
  readonly #computed = new Map<string, string | undefined>();
  /** The last change that the store made to each instance. */
  readonly #stored = new Map<string, Change>();

  constructor(
    private readonly world: World,
    db: Database,
  ) {
    this.#store = cacheStore(db, (write) => db.transaction(write));
  }

  committed(changes: Change[]) {
    for (const change of changes) this.#stored.set(`${change.run_id} ${change.task_id} ${change.map_key}`, change);
  }

  /** A hit must be what its source computed and still holds, and must not serve an instance that is to be computed again. */
  async began(attempt: Attempt) {
    if (!attempt.task.manifest.options.cache) return;
    const mustCompute = attempt.number > 1 || this.cleared.has(attempt.runId);
    const found = await this.#store.readCache(idOf(attempt), keyOf(attempt), DIGEST);
    if (!found || found === "replaced") {
      const { isBypassed } = await this.#store.searchCache(idOf(attempt), keyOf(attempt));
      return isBypassed ? this.#store.dropCache(keyOf(attempt), DIGEST) : undefined;
    }
    const { source, value, stops } = found;
    const name = `${source.runId} ${source.taskId} ${mapKey(source.mapIndex)}`;
    const row = this.#stored.get(name);
    const fault = (what: string) => this.world.fault(`${attempt.name} took the result of ${name}, ${what}`);
    this.world.note(`${attempt.name} takes the result of ${name}`);
    if (mustCompute) fault("though it was cleared or retried");
    if (row?.state !== "success" || row.reason !== null || row.attempt !== source.attempt) fault("which was replaced");
    if (this.#computed.get(`${name} ${source.attempt}`) !== (value ?? undefined)) fault("which computed no such value");
    this.#hits.set(attempt, { type: "success", value: value ?? undefined, stops });
  }

  /** The attempt's hit, or else what `compute` gives. */
  outcomeOf(attempt: Attempt, compute: () => Outcome): Outcome {
    const hit = this.#hits.get(attempt);
    if (hit) return hit;
    const outcome = compute();
    if (outcome.type !== "success" || !attempt.task.manifest.options.cache) return outcome;
    this.#computed.set(`${attempt.name} ${attempt.number}`, outcome.value);
    const entry = { digest: DIGEST, reads: "[]", startedAt: this.world.now, pushes: 0 };
    void this.#store.saveCache(idOf(attempt), keyOf(attempt), entry);
    return outcome;
  }
}
