/** Lets a routine wait for something in another run, which any process may own, without polling for each instance. */
import { type Routine, Signal } from "./routines.js";
import type { ChangedRun, Facts } from "./types.js";

/**
 * A run, the runs of a DAG for one logical date, or the runs of a DAG whose logical dates pass `concerns`. A run's row
 * lags behind its instances, so the end of the unmapped task `taskId` in a run of this machine is a change too.
 */
export type Topic =
  | { runId: string }
  | { dagId: string; logicalDate: number }
  | { dagId: string; taskId: string; concerns(logicalDate: number): boolean };

interface Watch {
  topic: Topic;
  signal: Signal;
}

export class Watches {
  readonly #byKey = new Map<string, Set<Watch>>();

  constructor(private readonly facts: Pick<Facts, "formerDags">) {}

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  /** Runs `check` now and after each change to the topic, until it gives something. */
  *until<T>(topic: Topic, check: () => Routine<T | undefined>): Routine<T> {
    const watch = { topic, signal: new Signal() };
    const keys = keysOf(topic);
    for (const key of keys) this.#byKey.set(key, (this.#byKey.get(key) ?? new Set()).add(watch));
    try {
      for (; ; yield* watch.signal.wait()) {
        const found = yield* check();
        if (found !== undefined) return found;
      }
    } finally {
      for (const key of keys) {
        const watches = this.#byKey.get(key)!;
        if (watches.delete(watch) && watches.size === 0) this.#byKey.delete(key);
      }
    }
  }

  runChanged(run: ChangedRun): void {
    this.#raise(run.run_id, run);
    // After a rename, a run may be awaited under another id of its DAG.
    const { formerDags } = this.facts;
    const presentId = formerDags.get(run.dag_id) ?? run.dag_id;
    this.#raiseDag(presentId, run);
    for (const [formerId, dagId] of formerDags) if (dagId === presentId) this.#raiseDag(formerId, run);
  }

  taskEnded(run: ChangedRun, taskId: string): void {
    this.#raise(`${run.dag_id}\0${taskId}`, run);
  }

  anythingChanged(): void {
    for (const watches of this.#byKey.values()) for (const { signal } of watches) signal.raise();
  }

  #raiseDag(dagId: string, run: ChangedRun): void {
    for (const key of [`${run.logical_date} ${dagId}`, ` ${dagId}`]) this.#raise(key, run);
  }

  #raise(key: string, run: ChangedRun): void {
    for (const { topic, signal } of this.#byKey.get(key) ?? []) {
      if (!("concerns" in topic) || topic.concerns(run.logical_date)) signal.raise();
    }
  }
}

function keysOf(topic: Topic): string[] {
  if ("runId" in topic) return [topic.runId];
  if ("logicalDate" in topic) return [`${topic.logicalDate} ${topic.dagId}`];
  return [` ${topic.dagId}`, `${topic.dagId}\0${topic.taskId}`];
}
