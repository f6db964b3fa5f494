/** What a DAG's recent runs did, in the form in which a forecast replays it. */
import { decode, encode } from "@taskflow/sdk/codec";
import { isFinal } from "@taskflow/sdk/states";
import { isHandle, parseBlobHandle } from "../blobs/handles.js";
import { parseMapKey } from "../graph/map-key.js";
import type { DagPlan, TaskPlan } from "../graph/plan.js";
import { findByAnyId, idsOf } from "../graph/renames.js";
import type { Reason } from "../graph/types.js";
import { readFailedAttempts, readInstances, readRecentRuns } from "../queries/forecast.js";
import { parsed } from "../queries/sql.js";
import type { Notes } from "../runners/types.js";
import type { Store } from "../store.js";
import type { InstanceRow, RunRow } from "../store/rows.js";
import { rowsOfRun } from "../store/run-reads.js";
import { decidingTasks } from "./stand-in.js";

const DAY = 86_400_000;
const WEEK = 7 * DAY;
const RECENT_RUNS = 30;
const MOST_SAMPLES = 7;
/** Once a DAG's samples have this many instances, it gets no more. */
const ENOUGH_INSTANCES = 50_000;

/** An instance's last attempt. Durations are milliseconds. */
export interface Recorded {
  row: InstanceRow;
  duration: number;
  /** The durations of the attempts that failed before it. */
  failures: number[];
  /** Set for a sensor, whose `duration` includes its rests. */
  lastCheck: number | undefined;
}

/** A recorded run. Task ids are those of the build that is forecast. */
export interface Sample {
  run: RunRow;
  rows: InstanceRow[];
  /** By task, then by map key. */
  tasks: Map<string, Map<string, Recorded>>;
}

export class DagHistory {
  /** The runs that a forecast replays, latest first. */
  readonly samples: Sample[] = [];
  /** The runs that it goes on with. */
  readonly unfinished: Sample[] = [];
  /** The mean length that each mapped task or group had when it last expanded. */
  readonly lengths = new Map<string, number>();
  /** Each task's instances in the first run that has any. */
  readonly #usual = new Map<string, Recorded[]>();

  static async read(store: Store, plan: DagPlan): Promise<DagHistory> {
    const history = new DagHistory();
    const runs = await readRecentRuns(store.db, plan.dag.id, RECENT_RUNS);
    const good = runs.filter(({ state }) => state === "success");
    // A run by hand may have had unusual params.
    const usual = good.some(({ kind }) => kind !== "manual") ? good.filter(({ kind }) => kind !== "manual") : good;
    const deciding = [...decidingTasks(plan)].flatMap((id) => idsOf(plan, id));
    const read = async (run: RunRow): Promise<Sample> => history.#learn(await readSample(store, plan, run, deciding));
    let size = 0;
    for (const run of usual.slice(0, MOST_SAMPLES)) {
      if (size >= ENOUGH_INSTANCES) break;
      history.samples.push(await read(run));
      size += history.samples.at(-1)!.rows.length;
    }
    // The other runs tell of the tasks that are new, or that only fail later.
    for (const run of runs.filter((each) => each.ended_at !== null && !usual.includes(each)).slice(0, MOST_SAMPLES))
      if (history.missing(plan).length > 0) await read(run);
    for (const run of runs) if (run.ended_at === null) history.unfinished.push(await read(run));

    const [first] = [...usual, ...runs];
    const isMapped = plan.tasks.some(({ depth }) => depth > 0);
    const expansions = first && isMapped ? await rowsOfRun(store.db, "expansions", first.run_id) : [];
    const sums = new Map<string, [total: number, count: number]>();
    for (const { id, length } of expansions) {
      const [total, count] = sums.get(id) ?? [0, 0];
      sums.set(id, [total + length, count + 1]);
    }
    for (const [id, [total, count]] of sums) history.lengths.set(id, Math.round(total / count));
    return history;
  }

  #learn(sample: Sample): Sample {
    for (const [id, instances] of sample.tasks) if (!this.#usual.has(id)) this.#usual.set(id, [...instances.values()]);
    return sample;
  }

  /** The tasks that take time, and of which nothing is recorded. */
  missing({ tasks }: DagPlan): string[] {
    const takesTime = ({ manifest }: TaskPlan): boolean =>
      "code" in manifest || manifest.kind === "approval" || "connection" in manifest;
    return tasks.filter((task) => takesTime(task) && !this.#usual.has(task.id)).map(({ id }) => id);
  }

  /** Whether a task has succeeded, and each of its results can be replayed. */
  hasResults(taskId: string): boolean {
    const all = [
      this.#usual.get(taskId) ?? [],
      ...this.samples.map(({ tasks }) => [...(tasks.get(taskId)?.values() ?? [])]),
    ];
    const successes = all.flat().filter(({ row }) => row.state === "success");
    return successes.length > 0 && successes.every(({ row }) => row.value !== null);
  }

  /** The sample for a new run: one from the same time of the week, or else of the day, or else each in turn. */
  sampleFor(logicalDate: number, turn: number): Sample | undefined {
    const alike = (period: number): Sample[] =>
      this.samples.filter(({ run }) => (logicalDate - run.logical_date) % period === 0);
    const choices = [alike(WEEK), alike(DAY), this.samples].find(({ length }) => length > 0);
    return choices?.[turn % choices.length];
  }

  /** What the instance did in the sample or, failing that, what one of its task did. */
  recorded(sample: Sample | undefined, taskId: string, key: string): Recorded | undefined {
    const usual = this.#usual.get(taskId);
    return sample?.tasks.get(taskId)?.get(key) ?? usual?.[(parseMapKey(key).at(-1) ?? 0) % usual.length];
  }
}

async function readSample(store: Store, plan: DagPlan, run: RunRow, deciding: string[]): Promise<Sample> {
  const sample: Sample = { run, rows: [], tasks: new Map() };
  if (run.started_at === null) return sample;
  const tasks = new Map<string, TaskPlan | undefined>();
  const taskOf = (id: string): TaskPlan | undefined =>
    (tasks.has(id) ? tasks : tasks.set(id, findByAnyId(plan, [id]))).get(id);
  const rows = await readInstances(store.db, run.run_id, deciding);
  for (const row of rows) {
    const task = taskOf(row.task_id);
    if (!task) continue;
    row.task_id = task.id;
    if (row.value !== null && isHandle(row.value))
      row.value = parseBlobHandle(row.value) ? await store.blobs.read(row.value).catch(() => null) : null;
    if (row.value !== null && task.manifest.kind === "branch") {
      const chosen = decode(row.value);
      const ids = Array.isArray(chosen) ? chosen.map((id: string) => taskOf(id)?.id) : [undefined];
      row.value = ids.includes(undefined) ? null : encode(ids);
    }
    sample.rows.push(row);
    // A failure is replayed only where the run could bear it.
    const counts = row.state === "failed" ? run.state === "success" : isFinal(row.state) && row.state !== "cancelled";
    if (!counts || row.started_at === null || parsed<Reason>(row.reason)?.type === "marked") continue;
    const lastCheck = row.notes?.includes('"lastCheck"') ? parsed<Notes>(row.notes)!.lastCheck : undefined;
    const recorded = { row, duration: row.ended_at! - row.started_at, failures: [], lastCheck };
    sample.tasks.set(task.id, (sample.tasks.get(task.id) ?? new Map()).set(row.map_key, recorded));
  }
  for (const failed of rows.some(({ attempt }) => attempt > 1) ? await readFailedAttempts(store.db, run.run_id) : []) {
    const instances = sample.tasks.get(taskOf(failed.task_id)?.id ?? "");
    instances?.get(failed.map_key)?.failures.push(failed.ended_at! - failed.started_at!);
  }
  return sample;
}
