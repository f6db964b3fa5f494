/** The slow tick: stores what can lag, and notices what other processes did. An idle tick on SQLite is one pragma. */
import { messageOf } from "@taskflow/sdk/errors";
import type { Machine } from "../machine/machine.js";
import type { Database } from "../store/database.js";
import { readChangedRuns } from "../store/run-reads.js";
import type { Loop } from "./loop.js";
import type { Environment } from "./types.js";

/** All in milliseconds. */
const TICK = { sqlite: 100, postgres: 200 };
const RELEASE_INTERVAL = 1000;
const COMMITS_INTERVAL = 2000;
/** Storing what lags costs a write for each run, so with many runs it is done less often. */
const LAG_PER_RUN = 1;
const LONGEST_LAG = 2000;
/** Covers the delay of `changed_at`, and small differences between machines' clocks. */
const LOOK_BACK = 5000;
/** Every watch is checked this often whatever happens, in case a clock is further off. */
const SWEEP_INTERVAL = 30_000;

export interface UpkeepParts extends Pick<Environment, "clock" | "timers"> {
  db: Database;
  machine: Machine;
  loop: Loop;
  warn(message: string): void;
  releaseDeadOwners(): Promise<void>;
  /** Stops the scheduler if the store has lost its commits. */
  checkCommits(): Promise<void>;
  /** Each runs when another process may have written, and again on the next tick if it fails. */
  onStoreChange: (() => Promise<void>)[];
}

export class Upkeep {
  #cancel: () => void;
  /** The chores that are under way. */
  readonly #busy = new Set<unknown>();
  /** When each periodic chore last began. */
  readonly #lastAt = new Map<string, number>();
  /** The store's `foreignVersion` when each chore of `onStoreChange` last began, if that succeeded. */
  readonly #versions = new Map<unknown, number>();
  #changedAt = new Map<string, number>();

  constructor(
    private readonly parts: UpkeepParts,
    firstDelay: number = TICK[parts.db.dialect.name],
  ) {
    this.#cancel = parts.timers.after(firstDelay, () => this.#tick());
  }

  stop(): void {
    this.#cancel();
  }

  #tick(): void {
    const { db, machine, loop, timers, releaseDeadOwners, checkCommits, onStoreChange } = this.parts;
    this.#cancel = timers.after(TICK[db.dialect.name], () => this.#tick());
    const { size } = machine.runs;
    if (size > 0 && this.#isDue("lag", Math.min(size * LAG_PER_RUN, LONGEST_LAG))) loop.post({ type: "lag" });
    if (this.#isDue("sweep", SWEEP_INTERVAL) && machine.isWatching) loop.post({ type: "elsewhere", runs: undefined });
    if (this.#isDue("release", RELEASE_INTERVAL)) void this.#do(releaseDeadOwners);
    if (this.#isDue("commits", COMMITS_INTERVAL)) void this.#do(checkCommits);
    const version = db.foreignVersion();
    for (const chore of [this.#tellChanges, ...onStoreChange]) {
      if (this.#versions.get(chore) !== version) void this.#do(chore, () => this.#versions.set(chore, version));
    }
  }

  #isDue(chore: string, interval: number): boolean {
    const now = this.parts.timers.now();
    if (!this.#lastAt.has(chore)) this.#lastAt.set(chore, now);
    if (now - this.#lastAt.get(chore)! < interval) return false;
    this.#lastAt.set(chore, now);
    return true;
  }

  /** Does a chore, unless it is still under way. */
  async #do(chore: () => Promise<void>, onDone?: () => void): Promise<void> {
    if (this.#busy.has(chore)) return;
    this.#busy.add(chore);
    await chore().then(onDone, (error: unknown) => this.parts.warn(messageOf(error)));
    this.#busy.delete(chore);
  }

  readonly #tellChanges = async (): Promise<void> => {
    const { db, machine, loop, clock } = this.parts;
    const recent = machine.isWatching ? await readChangedRuns(db, clock.now() - LOOK_BACK) : [];
    const runs = recent.filter((run) => this.#changedAt.get(run.run_id) !== run.changed_at);
    this.#changedAt = new Map(recent.map((run) => [run.run_id, run.changed_at]));
    if (machine.runs.size > 0) loop.post({ type: "elsewhere", runs });
  };
}
