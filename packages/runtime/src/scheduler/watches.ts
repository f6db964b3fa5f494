/** Lets an instance wait for something in another run, which any process may own, without polling for each instance. */
import { isFinal } from "@taskflow/sdk/states";
import type { InstanceRow, RunRow } from "../store/rows.js";
import type { Engine } from "./engine.js";
import type { Committed } from "./types.js";

/** Covers the delay of `changed_at` and small differences between machines' clocks, in milliseconds. */
const LOOK_BACK = 5000;
/** Every watch is checked this often whatever happens, in case a clock is further off. */
const SWEEP_INTERVAL = 30_000;
/** How many checks run at once. The rest wait here, and not for a connection in front of commits and the lease. */
const CHECKS_AT_ONCE = 4;

/**
 * A run, the run of a DAG for one logical date, or the runs of a DAG whose logical dates pass `concerns`. A run's row
 * lags behind its instances, so the end of an unmapped task `taskId` that this process commits is a change too.
 */
export type Topic =
  | { runId: string }
  | { dagId: string; logicalDate?: number; taskId?: string; concerns?: (logicalDate: number) => boolean };

type ChangedRun = Pick<RunRow, "run_id" | "dag_id" | "logical_date" | "changed_at">;

const taskKey = (dagId: string, taskId: string): string => `${dagId}\0${taskId}`;

export class Watches {
  readonly #byTopic = new Map<string, Set<(changed?: ChangedRun) => void>>();
  readonly #gathered = new Map<string, Set<InstanceRow>>();
  #seen = new Map<string, number>();
  #sweptAt = Date.now();
  readonly #turns: Promise<unknown>[] = Array.from({ length: CHECKS_AT_ONCE }, async () => {});

  constructor(private readonly engine: Engine) {}

  /** Runs `check` now and after each change to the topic, and posts `then` with each answer. Returns a function that stops it. */
  watch<T>(topic: Topic, check: () => Promise<T>, then: (answer: T) => void): () => void {
    let state: "idle" | "checking" | "outdated" | "stopped" = "idle";
    const concerns = "dagId" in topic ? topic.concerns : undefined;
    const look = (changed?: ChangedRun): void => {
      if (changed && concerns?.(changed.logical_date) === false) return;
      if (state !== "idle") return void (state = state === "stopped" ? state : "outdated");
      state = "checking";
      const checked = Promise.allSettled([this.#turns.shift()!.then(check)]);
      this.#turns.push(checked);
      this.engine.later(checked, ([outcome]) => {
        if (state === "stopped") return;
        const again = state === "outdated";
        state = "idle";
        // A check that failed, while the database was away, is repeated by the next sweep.
        if (outcome.status === "fulfilled") then(outcome.value);
        if (again) look();
      });
    };
    const key = "runId" in topic ? topic.runId : `${topic.logicalDate ?? ""} ${topic.dagId}`;
    const keys = "dagId" in topic && topic.taskId !== undefined ? [key, taskKey(topic.dagId, topic.taskId)] : [key];
    for (const each of keys) this.#byTopic.set(each, (this.#byTopic.get(each) ?? new Set()).add(look));
    look();
    return () => {
      state = "stopped";
      for (const each of keys) {
        const watchers = this.#byTopic.get(each);
        if (watchers?.delete(look) && watchers.size === 0) this.#byTopic.delete(each);
      }
    };
  }

  /** Gathers the rows of a run that are committed from now on, unless somebody does already. */
  gather(runId: string): { rows: Set<InstanceRow>; stop(): void } | undefined {
    if (this.#gathered.has(runId)) return undefined;
    const rows = new Set<InstanceRow>();
    this.#gathered.set(runId, rows);
    return { rows, stop: () => void this.#gathered.delete(runId) };
  }

  committed({ runs, instances }: Committed): void {
    if (this.#gathered.size > 0) for (const row of instances) this.#gathered.get(row.run_id)?.add(row);
    if (this.#byTopic.size === 0) return;
    for (const run of runs) this.#changed(run);
    for (const { run_id, task_id, map_key, state } of instances) {
      const run = map_key === "" && isFinal(state) ? this.engine.runs.get(run_id)?.row : undefined;
      if (run) this.#byTopic.get(taskKey(run.dag_id, task_id))?.forEach((look) => look(run));
    }
  }

  #changed(run: ChangedRun): void {
    for (const key of [run.run_id, `${run.logical_date} ${run.dag_id}`, ` ${run.dag_id}`]) {
      this.#byTopic.get(key)?.forEach((look) => look(run));
    }
  }

  /** Notices the changes that other processes made. */
  async poll(storeChanged: boolean): Promise<void> {
    if (this.#byTopic.size === 0) return;
    if (Date.now() - this.#sweptAt > SWEEP_INTERVAL) {
      this.#sweptAt = Date.now();
      for (const watchers of this.#byTopic.values()) watchers.forEach((look) => look());
    }
    if (!storeChanged) return;
    const sql = "SELECT run_id, dag_id, logical_date, changed_at FROM runs WHERE changed_at > ?";
    const runs = await this.engine.store.db.all<ChangedRun>(sql, [Date.now() - LOOK_BACK]);
    for (const run of runs) if (this.#seen.get(run.run_id) !== run.changed_at) this.#changed(run);
    this.#seen = new Map(runs.map((run) => [run.run_id, run.changed_at]));
  }
}
