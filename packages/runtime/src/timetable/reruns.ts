/** Previews and creates reruns. `rerun-source.ts` opens their runs. */
import { invalidField, isTaskflowError } from "@taskflow/sdk/errors";
import { noMatch, tasksMatching } from "../graph/choosing.js";
import type { DagPlan } from "../graph/plan.js";
import { newId } from "../ids.js";
import { currentPlan } from "../queries/current.js";
import { getRerun } from "../queries/reruns.js";
import type { Rerun, RerunPreview } from "../queries/shapes/reruns.js";
import { isoTime } from "../queries/sql.js";
import type { Scheduler } from "../shell/scheduler.js";
import type { Store } from "../store.js";
import { type ChosenRun, insertRerun, type RerunChoice, type RerunRow, runsInPeriod } from "../store/reruns.js";
import { MOST_DATES, type PeriodRequest, readPeriod } from "./period.js";
import { commandFor, planFor } from "./rerun-source.js";

/** More previews at once would hold the scheduler for too long. */
const PREVIEWS_AT_ONCE = 100;

export type RerunRequest = PeriodRequest & { [Field in keyof RerunChoice]?: RerunChoice[Field] | undefined };

interface Draft {
  row: RerunRow;
  choice: RerunChoice;
  runs: ChosenRun[];
  /** The DAG as the runs of each build would have it. */
  plans: Map<string, DagPlan>;
}

async function draft(store: Store, dagId: string, request: RerunRequest): Promise<Draft> {
  const present = await currentPlan(store, dagId);
  const { from, to, concurrency } = readPeriod(present.dag, request);
  const { tasks = [], downstream = false, onlyFailed = false, original = false } = request;
  const choice = { tasks, downstream, onlyFailed, original };
  const row: RerunRow = {
    id: newId(),
    dag_id: dagId,
    from_date: from,
    to_date: to,
    choice: JSON.stringify(choice),
    concurrency,
    cancelled: 0,
    created_at: Date.now(),
  };
  const runs = await runsInPeriod(store.db, row, onlyFailed, MOST_DATES + 1);
  if (runs.length > MOST_DATES) {
    const end = isoTime(runs.at(-1)!.logical_date);
    throw invalidField(
      "to",
      `A rerun covers at most ${MOST_DATES.toLocaleString("en-US")} runs. End this one before ${end}, and start another there.`,
    );
  }
  const plans = new Map<string, DagPlan>();
  for (const run of runs) if (!plans.has(run.build)) plans.set(run.build, await planFor(store, run, choice));
  const known = [...new Set([present, ...plans.values()])];
  for (const pattern of tasks)
    if (known.every((plan) => tasksMatching(plan, pattern).length === 0)) throw noMatch(present, pattern);
  return { row, choice, runs, plans };
}

/** Stores a rerun, unless no run fits. A server, or `driveRerun`, then does it. A repeat gives the one that is under way. */
export async function startRerun(store: Store, dagId: string, request: RerunRequest): Promise<Rerun | null> {
  const { row, runs } = await draft(store, dagId, request);
  const id = await insertRerun(store.db, row, runs);
  return id === undefined ? null : getRerun(store.db, id);
}

/** What a rerun would do in each run, as the preview of that run's command has it. */
export async function previewRerun(
  store: Store,
  scheduler: Pick<Scheduler, "command">,
  dagId: string,
  request: RerunRequest,
): Promise<RerunPreview> {
  const { choice, runs, plans } = await draft(store, dagId, request);
  const commands = new Map([...plans].map(([build, plan]) => [build, commandFor(plan, choice)]));
  const moves = new Map<string, RerunPreview["moves"][number]>();
  async function preview(run: ChosenRun): Promise<RerunPreview["runs"]> {
    const command = commands.get(run.build);
    const shown = { runId: run.run_id, logicalDate: isoTime(run.logical_date), state: run.state };
    try {
      const result = command && (await scheduler.command(run.run_id, { ...command, preview: true }));
      if (!result || (result.total === 0 && !result.previousBuild && command.type === "clear")) return [];
      const { total, stale, build = run.build, previousBuild, changes = [] } = result;
      if (previousBuild) moves.set(previousBuild, { from: previousBuild, to: build, changes });
      return [{ ...shown, build, instances: total, stale: stale?.total ?? 0, refusal: null }];
    } catch (error) {
      if (!isTaskflowError(error)) throw error;
      return [{ ...shown, build: run.build, instances: 0, stale: 0, refusal: error.message }];
    }
  }
  const previews: RerunPreview["runs"] = [];
  for (let at = 0; at < runs.length; at += PREVIEWS_AT_ONCE)
    previews.push(...(await Promise.all(runs.slice(at, at + PREVIEWS_AT_ONCE).map(preview))).flat());
  return { runs: previews, moves: [...moves.values()] };
}
