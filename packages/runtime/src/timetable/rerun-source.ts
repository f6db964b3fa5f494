/** Opens the runs of a rerun again, oldest date first, and no more at a time than may be active. */
import { isTaskflowError } from "@taskflow/sdk/errors";
import type { Builds } from "../builds/builds.js";
import { tasksMatching } from "../graph/choosing.js";
import type { DagPlan } from "../graph/plan.js";
import type { Command } from "../machine/types.js";
import { getRerun } from "../queries/reruns.js";
import type { Rerun } from "../queries/shapes/reruns.js";
import { findPresentDag } from "../store/dag-history.js";
import type { Database } from "../store/database.js";
import {
  activeRuns,
  type ChosenRun,
  dropWaiting,
  passOver,
  readRerun,
  type RerunChoice,
  type RerunRow,
  waitingRuns,
} from "../store/reruns.js";
import { cancelAll, drive, type DriveOptions, type Driver, RUNS_PER_STEP } from "./drive.js";
import type { RunStarter, Source } from "./source.js";

export type RerunStore = { db: Database; builds: Pick<Builds, "current" | "plan"> };
type Repair = Extract<Command, { type: "clear" | "resume" }>;

/** The DAG as the run would have it: in the current build or, with `original`, in its own. */
export async function planFor({ db, builds }: RerunStore, run: ChosenRun, { original }: RerunChoice): Promise<DagPlan> {
  const current = original ? undefined : await builds.current();
  // Without the DAG in the current build, the command itself says why the run cannot move.
  const dag = await findPresentDag(db, current, run.dag_id);
  return dag ? builds.plan(current!.hash, dag.id) : builds.plan(run.build, run.dag_id);
}

/** What a rerun sends to a run. There is nothing to send if the plan has none of its tasks. */
export function commandFor(
  plan: DagPlan,
  { tasks, downstream, onlyFailed, original }: RerunChoice,
): Repair | undefined {
  if (onlyFailed && tasks.length === 0 && !downstream) return { type: "resume", original };
  const chosen = tasks.length === 0 ? plan.tasks : tasks.flatMap((pattern) => tasksMatching(plan, pattern));
  const [taskId, ...also] = new Set(chosen.map(({ id }) => id));
  if (taskId === undefined) return undefined;
  return {
    type: "clear",
    taskId,
    mapIndex: [],
    also,
    downstream,
    original,
    ...(onlyFailed && { onlyState: "failed" }),
  };
}

export function rerunSource(
  store: RerunStore,
  scheduler: RunStarter,
  { id, concurrency, choice: text, created_at }: RerunRow,
): Source {
  const { db } = store;
  const choice = JSON.parse(text) as RerunChoice;
  /** Whether a run that was still queued has since begun on the build that the rerun would give it, and reads no past. */
  async function isFresh({ started_at, slas_from, build }: ChosenRun, { tasks }: DagPlan): Promise<boolean> {
    if (started_at === null || started_at <= created_at || slas_from !== null) return false;
    if (tasks.some(({ manifest }) => manifest.options.dependsOnPast || manifest.kind === "waitFor")) return false;
    return choice.original || (await store.builds.current())?.hash === build;
  }
  /** Gives why the run refused, if it did. */
  async function open(run: ChosenRun): Promise<string | null> {
    try {
      const plan = await planFor(store, run, choice);
      const command = commandFor(plan, choice);
      if (command && !(await isFresh(run, plan))) await scheduler.command(run.run_id, { ...command, rerunId: id });
      return null;
    } catch (error) {
      if (!isTaskflowError(error) || scheduler.isStopping) throw error;
      return error.message;
    }
  }
  return async (now) => {
    // In this order, a run that another process starts meanwhile is counted, and is not replaced by a later one.
    const waiting = await waitingRuns(db, id, Math.min(concurrency, RUNS_PER_STEP));
    if (waiting.length === 0) return Infinity;
    const room = concurrency - (await activeRuns(db, id)).length;
    if (room <= 0) return "room";
    // One after another, so that `dependsOnPast` in a later run finds the earlier one cleared.
    for (const run of waiting.slice(0, room)) await passOver(db, id, run.run_id, await open(run));
    if ((await readRerun(db, id))?.cancelled) await cancelAll(scheduler, await activeRuns(db, id));
    return now;
  };
}

/** Opens a rerun's runs on this scheduler, and resolves once all have ended. A server may take some of them. */
export async function driveRerun(
  store: RerunStore,
  scheduler: Driver,
  id: string,
  options: DriveOptions<Rerun> = {},
): Promise<Rerun> {
  const { db } = store;
  const step = rerunSource(store, scheduler, (await readRerun(db, id))!);
  const cancel = (): Promise<Rerun> => cancelRerun(db, scheduler, id);
  return drive(scheduler, { step, active: await activeRuns(db, id), read: () => getRerun(db, id), cancel }, options);
}

/** Leaves the runs that still wait as they are, and cancels those that are under way. */
export async function cancelRerun(db: Database, scheduler: RunStarter, id: string): Promise<Rerun> {
  const rerun = await getRerun(db, id);
  if (rerun.done) return rerun;
  await dropWaiting(db, id);
  await cancelAll(scheduler, await activeRuns(db, id));
  return getRerun(db, id);
}
