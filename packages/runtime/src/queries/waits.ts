/** The tasks whose instances are ready and have not started, across all runs. */
import { DEFAULT_QUEUE } from "@taskflow/sdk/states";
import type { Reason } from "../graph/types.js";
import type { Store } from "../store.js";
import type { Queries } from "../store/database.js";
import type { RunRow, WaitRow } from "../store/rows.js";
import { countInstances, RunLayout } from "./layout.js";
import type { Queue, Waiter } from "./shapes/pools.js";
import { COUNT } from "./sql.js";

/** A task of an unfinished run, and why its ready instances have not started. */
export interface TaskWait {
  dagId: string;
  runId: string;
  taskId: string;
  build: string;
  reason: Reason;
}

/** Every task that waits, oldest run first. */
export async function listWaits(db: Queries): Promise<TaskWait[]> {
  const rows = await db.all<WaitRow & Pick<RunRow, "dag_id" | "build">>(
    `SELECT waits.*, dag_id, build FROM waits JOIN runs ON runs.run_id = waits.run_id
     WHERE ended_at IS NULL ORDER BY waits.run_id, task_id`,
  );
  return rows.map((row) => ({
    dagId: row.dag_id,
    runId: row.run_id,
    taskId: row.task_id,
    build: row.build,
    reason: JSON.parse(row.reason) as Reason,
  }));
}

async function countWaiting({ db, builds }: Store, { dagId, runId, taskId, build }: TaskWait): Promise<number> {
  const task = (await builds.plan(build, dagId)).task(taskId);
  if (task.depth === 0) return 1;
  const count = async (condition: string, ...values: string[]): Promise<number> => {
    const sql = `SELECT ${COUNT} AS count FROM instances WHERE run_id = ? AND task_id = ? AND ${condition}`;
    return (await db.get<{ count: number }>(sql, [runId, taskId, ...values]))!.count;
  };
  // A task that is mapped only by its group becomes ready item by item, and each ready item has a `queued` row.
  if (!task.manifest.map) return count("state = 'queued'");
  // A mapped task expands when it is ready, so every item that has not started waits.
  const blocks = await (await RunLayout.of(db, runId)).blocks(task);
  const lists = blocks.filter(({ length }) => length !== undefined);
  const started = "state NOT IN ('pending', 'queued')";
  let waiting = countInstances(lists) - (await count(started));
  // Where the task ended without expanding, its row is no item.
  for (const { key, length } of blocks)
    if (length === undefined) waiting += await count(`${started} AND map_key = ?`, key);
  return waiting;
}

/** The tasks among `waits`, each with how many of its instances wait. */
export async function countWaiters(store: Store, waits: readonly TaskWait[]): Promise<Waiter[]> {
  const waiters: Waiter[] = [];
  for (const wait of waits) {
    const { dagId, runId, taskId } = wait;
    waiters.push({ dagId, runId, taskId, instances: await countWaiting(store, wait) });
  }
  return waiters;
}

/** How many instances the waiters stand for. */
export function sumWaiters(waiters: readonly Waiter[]): number {
  return waiters.reduce((sum, { instances }) => sum + instances, 0);
}

/** The queues that tasks name or wait in, or that `workers` serve, by name. Without a broker there are none. */
export async function listQueues(
  store: Store,
  workers: readonly { queues: string[]; draining: boolean }[],
): Promise<Queue[]> {
  const queues = new Map<string, { dagIds: Set<string>; waits: TaskWait[] }>();
  const queue = (name: string): { dagIds: Set<string>; waits: TaskWait[] } =>
    queues.get(name) ?? queues.set(name, { dagIds: new Set(), waits: [] }).get(name)!;
  for (const name of workers.flatMap((worker) => worker.queues)) queue(name);
  for (const wait of await listWaits(store.db)) {
    if (wait.reason.type !== "worker" && wait.reason.type !== "no_worker") continue;
    queue(wait.reason.queue).waits.push(wait);
    queue(wait.reason.queue).dagIds.add(wait.dagId);
  }
  for (const { id, tasks } of (store.project.broker && (await store.builds.current())?.dags) || []) {
    for (const task of tasks) if ("code" in task) queue(task.options.queue ?? DEFAULT_QUEUE).dagIds.add(id);
  }
  const listed: Queue[] = [];
  for (const name of [...queues.keys()].sort()) {
    listed.push({
      name,
      workers: workers.filter((worker) => !worker.draining && worker.queues.includes(name)).length,
      waiting: sumWaiters(await countWaiters(store, queue(name).waits)),
      dagIds: [...queue(name).dagIds].sort(),
    });
  }
  return listed;
}
