/** A run's rows as a command or a new graph needs them: all in brief, and only some of them whole. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import { layoutOf } from "../graph/layout.js";
import type { Settled } from "../graph/types.js";
import { InstanceList, type Listed } from "../queries/instance-list.js";
import type { Queries } from "../store/database.js";
import type { ExpansionRow, InstanceRow, RunRow } from "../store/rows.js";
import { settledOf } from "./instances.js";
import { blankRow, instanceKey } from "./live-run.js";
import type { SchedulerStore } from "./types.js";

const KEYS_PER_READ = 500;
const WHOLE_ROWS = `SELECT * FROM instances WHERE run_id = ? AND task_id = ? AND map_key IN (?${",?".repeat(KEYS_PER_READ - 1)})`;
const WHOLE_ROW = "SELECT * FROM instances WHERE run_id = ? AND task_id = ? AND map_key = ?";
const DELETED_ROWS = `SELECT task_id, map_key, max(attempt) AS attempt FROM attempts a WHERE run_id = ? AND NOT EXISTS (
    SELECT 1 FROM instances i WHERE i.run_id = a.run_id AND i.task_id = a.task_id AND i.map_key = a.map_key
  ) GROUP BY task_id, map_key`;

/** The graph needs a failure's error too. */
const isEnoughInBrief = (state: TaskState): boolean => state !== "failed" && isFinal(state);

export class StoredInstances {
  /**
   * By `instanceKey`: the rows that have failed or not ended, and those that a command changes. An instance whose row
   * was deleted is included if it has attempts to go on counting from.
   */
  readonly rows = new Map<string, InstanceRow>();
  readonly expansions = new Map<string, ExpansionRow>();

  private constructor(
    private readonly db: Queries,
    private readonly runId: string,
    readonly list: InstanceList,
  ) {}

  /** Reads what a graph needs, of the run's build or of `nextBuild`. */
  static async read({ db, builds }: SchedulerStore, run: RunRow, nextBuild = run.build): Promise<StoredInstances> {
    const { run_id: runId } = run;
    const plans = await Promise.all([run.build, nextBuild].map((build) => builds.plan(build, run.dag_id)));
    const values = (taskId: string): boolean => plans.some((plan) => layoutOf(plan).tasks.get(taskId)?.keepsValues);
    const stored = new StoredInstances(db, runId, await InstanceList.read(db, runId, { values }));
    for (const { task_id, map_key, attempt } of await db.all<InstanceRow>(DELETED_ROWS, [runId])) {
      stored.rows.set(instanceKey(task_id, map_key), { ...blankRow(runId, task_id, map_key), attempt });
    }
    await stored.#readExpansions();
    await stored.load(stored.list.where((state) => !isEnoughInBrief(state)));
    return stored;
  }

  /** Brings what was read up to date, given all the rows that were written since the reading began. */
  async catchUp(written: Iterable<InstanceRow>): Promise<this> {
    for (const row of written) this.put({ ...row });
    await this.#readExpansions();
    return this;
  }

  async #readExpansions(): Promise<void> {
    const rows = await this.db.all<ExpansionRow>("SELECT * FROM expansions WHERE run_id = ?", [this.runId]);
    this.expansions.clear();
    for (const row of rows) this.expansions.set(instanceKey(row.id, row.map_key), row);
  }

  /** Reads the whole rows of these instances, which come task by task. */
  async load(instances: Iterable<Listed>): Promise<void> {
    let [batchTask, batch] = ["", [] as string[]];
    for (const { taskId, key } of instances) {
      if (this.rows.has(instanceKey(taskId, key))) continue;
      if (taskId !== batchTask || batch.length === KEYS_PER_READ) await this.#loadBatch(batchTask, batch.splice(0));
      batchTask = taskId;
      batch.push(key);
    }
    await this.#loadBatch(batchTask, batch);
  }

  async #loadBatch(taskId: string, keys: string[]): Promise<void> {
    if (keys.length === 0) return;
    if (keys.length === KEYS_PER_READ) await nextTurn();
    // The databases prepare each text once, so there are only two.
    const padded = keys.length === 1 ? keys : Array.from({ length: KEYS_PER_READ }, (_, at) => keys[at] ?? null);
    const sql = keys.length === 1 ? WHOLE_ROW : WHOLE_ROWS;
    let last: InstanceRow | undefined;
    for (const row of await this.db.all<InstanceRow>(sql, [this.runId, taskId, ...padded])) {
      // Each row comes with its own copy of every text, which would be half of its memory.
      row.run_id = this.runId;
      row.task_id = taskId;
      if (row.state === last?.state) row.state = last.state;
      if (row.pool === last?.pool) row.pool = last.pool;
      this.rows.set(instanceKey(taskId, row.map_key), (last = row));
    }
  }

  /** Takes note of a row that was written since it was read. */
  put(row: InstanceRow): void {
    this.rows.set(instanceKey(row.task_id, row.map_key), row);
    this.list.put(row);
  }

  /** The instances that have ended, some of them twice. */
  *ended(): Generator<Settled> {
    yield* this.list.where(isEnoughInBrief) as Iterable<Settled>;
    for (const row of this.rows.values()) if (isFinal(row.state)) yield settledOf(row);
  }
}
