/** What `isolation: "shared"` would gain for a mapped task that mostly waited, while its items queued for a process. */
import { availableParallelism } from "node:os";
import { formatDuration } from "@taskflow/sdk/duration";
import { poolsOf } from "@taskflow/sdk/pools";
import { limitedGroupsOf } from "../graph/limited-groups.js";
import type { DagPlan, TaskPlan } from "../graph/plan.js";
import { DEFAULT_PARALLELISM } from "../runners/process/options.js";
import type { Notes } from "../runners/types.js";
import type { Store } from "../store.js";
import type { Queries } from "../store/database.js";
import type { AttemptRow, RunRow } from "../store/rows.js";
import type { TaskSummary } from "./shapes/runs.js";
import { parsed } from "./sql.js";

/** Only the last items are read. The first ones also count the time that their processes took to load the DAG. */
const SAMPLE = 300;
/** A gain is worth telling if it saves this many milliseconds, and half of the time. */
const LEAST_GAIN = 2000;
/** An item mostly waits if it keeps its process busy for at most this share of its time. */
const MOST_BUSY = 0.25;
/** Many items that each need more bytes than this would not fit in one process. */
const MOST_MEMORY = 256 << 20;
/** In milliseconds: what starting a process takes, and what the scheduler spends on each shared attempt. */
const OVERHEAD = { start: 200, attempt: 0.1 };

type TimedRow = Record<"queued_at" | "started_at" | "ended_at", number> & Pick<AttemptRow, "pool" | "slots" | "notes">;

/** How many items its limits let run at once, or 0 if one of them is of a kind that the estimate cannot allow for. */
async function mostAtOnce(db: Queries, plan: DagPlan, task: TaskPlan, { pool, slots }: TimedRow): Promise<number> {
  const { maxActive = Infinity, maxActiveBy, pools } = task.manifest.options;
  const groups = limitedGroupsOf(plan).around.get(task) ?? [];
  if (maxActiveBy || groups.some((group) => group.maxActive !== undefined)) return 0;
  let most = Math.min(maxActive, plan.dag.maxActiveTasks ?? Infinity);
  for (const [name, taken] of poolsOf({ pools, pool: pool ?? undefined, poolSlots: slots ?? undefined })) {
    const row = await db.get<{ slots: number }>("SELECT slots FROM pools WHERE name = ? AND rate_limit IS NULL", [
      name,
    ]);
    most = Math.min(most, Math.floor((row?.slots ?? 0) / taken));
  }
  return most;
}

/** Gives `undefined` unless the gain is worth having. It makes no query for a task that is quick or has not ended. */
export async function estimateSharing(
  { db, builds }: Store,
  run: RunRow,
  plan: DagPlan,
  { id, total, counts, cached, stretches, startedAt, lastStartedAt, endedAt }: TaskSummary,
): Promise<TaskSummary["sharing"]> {
  if (total < 2 || counts.success !== total || cached || stretches || !startedAt || !endedAt) return undefined;
  const [start, end] = [Date.parse(startedAt), Date.parse(endedAt)];
  const took = end - start;
  const task = plan.task(id);
  const { isolation, memory } = task.manifest.options;
  if (took < LEAST_GAIN || task.manifest.kind !== "task" || isolation === "shared" || memory) return undefined;

  const items = await db.all<TimedRow>(
    `SELECT queued_at, started_at, ended_at, pool, slots, notes FROM instances WHERE run_id = ? AND task_id = ?
     ORDER BY map_key DESC LIMIT ${SAMPLE}`,
    [run.run_id, id],
  );
  let [length, busy] = [0, 0];
  /** No isolation would end the task sooner than an item that was ready late, or the one that ended last. */
  let soonest = end - Date.parse(lastStartedAt!);
  for (const item of items) {
    const { usage, worker } = parsed<Notes>(item.notes) ?? {};
    // A remote worker's `concurrency` limits shared attempts too.
    if (usage?.cpuTime === undefined || worker || usage.peakMemory > MOST_MEMORY) return undefined;
    length += (item.ended_at - item.started_at) / items.length;
    busy += (usage.cpuTime + (usage.blockedTime ?? 0)) / items.length;
    soonest = Math.max(soonest, item.queued_at - start + item.ended_at - item.started_at);
  }
  if (busy > length * MOST_BUSY) return undefined;

  const atOnce = Math.min(total, await mostAtOnce(db, plan, task, items[0]!));
  const { parallelism = DEFAULT_PARALLELISM } = (await builds.manifest(run.build)).config;
  const waves = Math.ceil(total / atOnce) * length;
  // Other tasks may have had some of the processes, and would then have as large a share of the pool.
  const beside = (took * parallelism) / atOnce;
  const work = total * (busy / availableParallelism() + OVERHEAD.attempt);
  const estimate = Math.round(OVERHEAD.start + Math.max(waves, beside, work, soonest));
  if (!(took - estimate >= Math.max(LEAST_GAIN, took / 2))) return undefined;
  const text =
    `The items of ${id} mostly waited, each in a process of its own. With isolation: "shared", ${atOnce} would wait at ` +
    `once, and take about ${formatDuration(estimate)} in place of ${formatDuration(took)}, if what they wait for keeps up.`;
  return { estimate, text };
}
