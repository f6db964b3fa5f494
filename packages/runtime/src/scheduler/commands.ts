/** Applies a person's command to a run that this scheduler owns, by rewriting its rows and giving it a new graph. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal } from "@taskflow/sdk/states";
import { mapKey } from "../graph/map-key.js";
import type { RunRow } from "../store/rows.js";
import { answerOf } from "./approvals.js";
import { affectedBy, planEdit } from "./edits.js";
import type { Engine } from "./engine.js";
import { abandon, endInstance } from "./instances.js";
import { instanceKey, type LiveRun } from "./live-run.js";
import type { Ending } from "./next-step.js";
import { poolProblem } from "./pools.js";
import { stopRun } from "./progress.js";
import { freeze, restore } from "./restore.js";
import { rewrite } from "./rewrite.js";
import { StoredInstances } from "./stored-instances.js";
import type { Command, CommandResult } from "./types.js";

/**
 * For an exclusive step. `read` gives the run's rows as they are now. Gives `undefined` if it had to abort
 * attempts first: the run then starts nothing until the command is applied again.
 */
export async function applyCommand(
  engine: Engine,
  run: LiveRun,
  command: Command,
  read: () => Promise<StoredInstances>,
): Promise<CommandResult | undefined> {
  const direct = await applyDirectly(engine, run, command);
  if (direct) return direct;
  if (!run.graph && command.type !== "cancel" && awaitsAborts(run)) return undefined;
  const stored = await read().catch((error: unknown) => {
    engine.insist(() => thaw(engine, run));
    throw error;
  });
  let result: CommandResult | undefined = { affected: [] };
  try {
    if (command.type === "cancel") cancel(engine, run);
    else result = await edit(engine, run, command, stored);
    return result;
  } finally {
    if (result && !run.graph) await restore(engine, run, stored);
  }
}

/** The build that a run is to have after a command. */
export function buildAfter({ state, build }: RunRow, command: Command): string {
  return (command.type === "resume" && state !== "success" && command.build) || build;
}

/** Whether attempts were aborted and have not gone yet. */
function awaitsAborts(run: LiveRun): boolean {
  return run.running().some(({ abandonedAt }) => abandonedAt !== undefined);
}

/** A cancel or one item's approval undoes nothing, so a graph that is being executed takes it as it is. */
async function applyDirectly(engine: Engine, run: LiveRun, command: Command): Promise<CommandResult | undefined> {
  if (!run.graph || run.row.state !== "running" || engine.kind === "edit") return undefined;
  if (command.type === "cancel") {
    stopRun(engine, run, "cancelled");
    return { affected: [] };
  }
  if (command.type !== "approve") return undefined;
  const { taskId, mapIndex } = command;
  const instance = run.active.get(instanceKey(taskId, mapKey(mapIndex)));
  if (instance?.task.manifest.kind !== "approval" || instance.row.state !== "waiting") return undefined;
  endInstance(engine, instance, await answerOf(engine, run, command));
  return { affected: [{ taskId, mapIndex }] };
}

/** Lets a run go on, if it was left frozen for a command that has failed. */
async function thaw(engine: Engine, run: LiveRun): Promise<void> {
  if (run.graph || run.row.state !== "running") return;
  await restore(engine, run, await StoredInstances.read(engine.store, run.row));
}

function cancel(engine: Engine, run: LiveRun): void {
  if (isFinal(run.row.state)) {
    throw new TaskflowError(
      "conflict",
      `The run ${run.id} has already ended as ${run.row.state}, so there is nothing to cancel.`,
    );
  }
  freeze(run);
  stopRun(engine, run, "cancelled");
}

async function edit(
  engine: Engine,
  run: LiveRun,
  command: Exclude<Command, { type: "cancel" }>,
  stored: StoredInstances,
): Promise<CommandResult | undefined> {
  const { db, builds } = engine.store;
  const build = buildAfter(run.row, command);
  const [plan, { config }] = await Promise.all([builds.plan(build, run.row.dag_id), builds.manifest(build)]);
  const change = await planEdit(db, run.id, plan, stored.list, command);
  const affected = affectedBy(plan, change);
  const reopens =
    affected.length > 0 || build !== run.row.build || (command.type === "resume" && run.row.state !== "success");
  if (!reopens) return { affected };
  if (build !== run.row.build) {
    await engine.limits.refresh(db);
    const problem = poolProblem(engine.limits.pools, plan);
    if (problem) throw problem;
  }
  let ending: Ending | undefined;
  if (command.type === "approve") ending = await answerOf(engine, run, command);
  if (command.type === "mark") ending = { state: command.state, reason: { type: "marked", by: command.by } };

  await stored.load(change.ended.filter(({ state }) => state !== "pending"));

  freeze(run);
  for (const { taskId, key, state } of [...change.reset, ...change.ended]) {
    const running = state === "running" && run.carried.get(instanceKey(taskId, key));
    if (running) abandon(engine, running);
  }
  // Also those that an earlier command aborted: this one applies to how they end.
  if (awaitsAborts(run)) return undefined;

  run.row.build = build;
  run.plan = plan;
  run.config = config;
  if (isFinal(run.row.state) || command.type === "clear") run.row.slas_from = engine.clock.now();
  if (isFinal(run.row.state)) reopen(run);
  if (!ending) run.row.stopping = null;
  await rewrite(engine, run, stored, change, ending);
  return { affected };
}

function reopen(run: LiveRun): void {
  const { row } = run;
  run.endedAs = { state: row.state, at: row.ended_at! };
  row.state = "queued";
  row.ended_at = row.result = row.error = row.deadline = null;
}
