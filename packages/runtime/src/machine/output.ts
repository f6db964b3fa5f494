import type { InstanceRow, RunRow, Written } from "../store/rows.js";
import type { Batch, Effect, Write } from "./types.js";

/**
 * What the next commit will write, and what is to be done once it has. The rows of runs and instances are live
 * objects, written once as they are then, however often they changed.
 */
export class Output {
  readonly runs = new Set<RunRow>();
  readonly instances = new Set<InstanceRow>();
  /** See `Committed.earlierEnds`. */
  readonly earlierEnds = new WeakMap<RunRow, number>();
  #writes: Write[] = [];
  #effects: Effect[] = [];
  /** See `putLater`. */
  #later: Write[] = [];

  get hasWrites(): boolean {
    return this.runs.size + this.instances.size + this.#writes.length > 0;
  }

  get hasLaterWrites(): boolean {
    return this.#later.length > 0;
  }

  get hasEffects(): boolean {
    return this.#effects.length > 0;
  }

  put<Table extends keyof Written>(table: Table, row: Written[Table]): void {
    this.#writes.push({ table, row, remove: false } as Write);
  }

  /** Puts a row that is no reason for a commit of its own. It waits for `hasten`. */
  putLater<Table extends keyof Written>(table: Table, row: Written[Table]): void {
    this.#later.push({ table, row, remove: false } as Write);
  }

  /** Has the next commit write the rows of `putLater`. */
  hasten(): void {
    if (this.hasLaterWrites) this.#writes = [...this.#later.splice(0), ...this.#writes];
  }

  remove<Table extends keyof Written>(table: Table, row: Written[Table]): void {
    if (table === "instances") this.instances.delete(row as InstanceRow);
    this.#writes.push({ table, row, remove: true } as Write);
  }

  afterCommit(effect: Effect): void {
    this.#effects.push(effect);
  }

  rows(): Omit<Batch, "operations"> {
    const { earlierEnds } = this;
    return { runs: [...this.runs], instances: [...this.instances], writes: this.#writes, earlierEnds };
  }

  /** Drops the rows of a run that the store has refused. */
  discard(runId: string): void {
    this.hasten();
    for (const rows of [this.runs, this.instances] as Set<{ run_id: string }>[])
      for (const row of rows) if (row.run_id === runId) rows.delete(row);
    this.#writes = this.#writes.filter(({ row }) => !("run_id" in row) || row.run_id !== runId);
  }

  /** Empties the buffer after a commit, and gives the effects that waited for it. */
  committed(): Effect[] {
    if (this.runs.size > 0) this.runs.clear();
    if (this.instances.size > 0) this.instances.clear();
    this.#writes = [];
    return this.#effects.splice(0);
  }
}
