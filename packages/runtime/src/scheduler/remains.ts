/** What a dead owner's processes did that its last commit does not show. */
import { mapKey } from "../graph/map-key.js";
import type { Recovered } from "../runners/types.js";
import type { Transaction } from "../store/database.js";
import { INSTANCES, type InstanceRow } from "../store/rows.js";
import type { Engine } from "./engine.js";
import { blankRow, instanceKey } from "./live-run.js";

export class Remains {
  readonly #attempts = new Map<string, Recovered>();
  /** The ids of the runs that had a relay. */
  readonly relayed = new Set<string>();

  constructor(recovered: readonly Recovered[]) {
    for (const each of recovered) {
      this.#attempts.set(keyOf(each.runId, each.taskId, mapKey(each.mapIndex), each.attempt), each);
      if (each.follower !== undefined) this.relayed.add(each.runId);
    }
  }

  /** Resolves once the owner's task processes are gone. */
  static async of({ executor }: Engine, owner: string | null): Promise<Remains> {
    return new Remains(owner === null ? [] : await executor.recover(owner));
  }

  /** What became of the row's attempt, if that is known. */
  find(row: InstanceRow): Recovered | undefined {
    return this.#attempts.get(keyOf(row.run_id, row.task_id, row.map_key, row.attempt));
  }

  /**
   * Writes the steps of a relay that the store has not caught up with: each success, and the last follower as running.
   * That must happen by the transaction that takes the run over, after which nobody would look for them. Gives their rows.
   */
  async replayRelay(tx: Transaction, runId: string): Promise<InstanceRow[]> {
    if (!this.relayed.has(runId)) return [];
    const sql = "SELECT * FROM instances WHERE run_id = ? AND map_key = '' AND state = 'running'";
    const rows = new Set<InstanceRow>();
    for (let row of await tx.all<InstanceRow>(sql, [runId])) {
      for (let step = this.find(row); step?.follower !== undefined; step = this.find(row)) {
        const { outcome, endedAt, notes } = step.result;
        const value = (outcome.type === "success" && outcome.value) || null;
        rows.add(Object.assign(row, { state: "success", ended_at: endedAt, value, progress: null }));
        if (notes) row.notes = JSON.stringify(notes);
        const begun = { attempt: 1, pool: row.pool, slots: row.slots, queued_at: endedAt, started_at: endedAt };
        rows.add((row = { ...blankRow(runId, step.follower, ""), ...begun, state: "running" }));
      }
    }
    await tx.upsert(INSTANCES, [...rows]);
    return [...rows];
  }
}

function keyOf(runId: string, taskId: string, key: string, attempt: number): string {
  return `${runId} ${attempt} ${instanceKey(taskId, key)}`;
}
