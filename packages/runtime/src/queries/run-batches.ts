/** One command for many runs. */
import { isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import type { RunState } from "@taskflow/sdk/states";
import type { BuildChoice } from "../machine/types.js";
import type { Scheduler } from "../shell/scheduler.js";
import type { Store } from "../store.js";
import type { RunRow } from "../store/rows.js";
import { STATE_WORDS } from "./reasons.js";
import { expectDag, findRun, runConditions, type RunFilter } from "./runs.js";
import type { RunsChanged } from "./shapes/runs.js";
import { allOf, isoTime, type Paging } from "./sql.js";

const MOST_RUNS = 100_000;
const MOST_LISTED = 1000;
/** Commands that are sent together share their commits. */
const RUNS_AT_ONCE = 50;

/**
 * The states that each command applies to, in the order in which it takes them. Queued runs are cancelled first,
 * since cancelling the running ones would start them.
 */
const APPLIES_TO = { cancel: ["queued", "running"], resume: ["failed", "cancelled"] } satisfies Record<
  string,
  RunState[]
>;

/** The runs that pass the filter, among `runIds` if that is given, and what to do with them. */
export interface RunBatch extends Omit<RunFilter, keyof Paging>, BuildChoice {
  type: keyof typeof APPLIES_TO;
  runIds?: readonly string[] | undefined;
  /** Changes nothing. Default: false. */
  preview?: boolean | undefined;
}

type Chosen = Pick<RunRow, "run_id" | "dag_id" | "state" | "logical_date">;

async function choose(store: Store, batch: RunBatch): Promise<{ runs: Chosen[]; refused: RunsChanged["refused"] }> {
  const filter = allOf(...(await runConditions(store, batch)));
  if (filter.params.length === (batch.dagIds?.size ?? 0) && !batch.runIds) {
    throw new TaskflowError("invalid", `Say which runs to ${batch.type}: give their ids, a DAG, a state or a period.`);
  }
  if (batch.dagId !== undefined) await expectDag(store, batch.dagId);
  const select = `SELECT run_id, dag_id, state, logical_date FROM runs WHERE ${filter.sql} AND state IN (?, ?)`;
  const params = [...filter.params, ...APPLIES_TO[batch.type]];
  const runs = batch.runIds
    ? []
    : await store.db.all<Chosen>(`${select} ORDER BY run_id LIMIT ?`, [...params, MOST_RUNS + 1]);
  if ((batch.runIds ?? runs).length > MOST_RUNS) {
    throw new TaskflowError("invalid", "One command takes up to 100,000 runs. Choose a shorter period.");
  }
  const refused: RunsChanged["refused"] = [];
  for (const runId of [...new Set(batch.runIds)].sort()) {
    const run = await store.db.get<Chosen>(`${select} AND run_id = ?`, [...params, runId]);
    if (run) runs.push(run);
    else refused.push({ runId, message: `Run ${runId} ${STATE_WORDS[(await findRun(store.db, runId)).state]}.` });
  }
  return { runs, refused };
}

/** Cancels or resumes several runs. A run that refuses is reported, and the others go ahead. */
export async function changeRuns(
  store: Store,
  scheduler: Pick<Scheduler, "command">,
  batch: RunBatch,
): Promise<RunsChanged> {
  const { type, original, preview } = batch;
  const { runs, refused } = await choose(store, batch);
  const command = type === "resume" ? { type, original, preview, build: batch.build } : { type };
  const moves = new Map<string, RunsChanged["moves"][number]>();
  const runIds: string[] = [];
  const send = async ({ run_id: runId, dag_id: dagId }: Chosen): Promise<void> => {
    try {
      const result = preview && type === "cancel" ? undefined : await scheduler.command(runId, command);
      const { build, previousBuild, changes = [] } = result ?? {};
      if (build && previousBuild) {
        const key = `${dagId} ${previousBuild} ${build}`;
        moves.set(key, { dagId, build, previousBuild, changes, runs: (moves.get(key)?.runs ?? 0) + 1 });
      }
      runIds.push(runId);
    } catch (error) {
      if (!isTaskflowError(error)) throw error;
      refused.push({ runId, message: error.message });
    }
  };
  for (const state of APPLIES_TO[type]) {
    const alike = runs.filter((run) => run.state === state);
    for (let at = 0; at < alike.length; at += RUNS_AT_ONCE)
      await Promise.all(alike.slice(at, at + RUNS_AT_ONCE).map(send));
  }
  const first = new Set(runIds.sort().slice(0, MOST_LISTED));
  const listed = runs
    .filter(({ run_id }) => first.has(run_id))
    .map(({ run_id, dag_id, state, logical_date }) => ({
      runId: run_id,
      dagId: dag_id,
      logicalDate: isoTime(logical_date),
      state,
    }));
  return { total: runIds.length, runIds, runs: listed, refused, moves: [...moves.values()] };
}
