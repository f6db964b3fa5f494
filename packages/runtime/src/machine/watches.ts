/** Lets a routine wait for something in another run, which any process may own, without polling for each instance. */
import { findDag } from "../graph/renames.js";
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

  constructor(private readonly facts: Pick<Facts, "current">) {}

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
    const dag = findDag(this.facts.current, run.dag_id);
    for (const dagId of dag?.formerly ? [dag.id, ...dag.formerly] : [run.dag_id])
      for (const key of [`${run.logical_date} ${dagId}`, ` ${dagId}`]) this.#raise(key, run);
  }

  taskEnded(run: ChangedRun, taskId: string): void {
    this.#raise(`${run.dag_id}\0${taskId}`, run);
  }

  anythingChanged(): void {
    for (const watches of this.#byKey.values()) for (const { signal } of watches) signal.raise();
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
