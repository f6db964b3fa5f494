/** The build on which a run goes on after an edit. */
import { decode } from "@taskflow/sdk/codec";
import { isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import { mayAddDefaults, paramsObstacle } from "../../graph/moving.js";
import { findByAnyId, idsOf } from "../../graph/renames.js";
import type { StoredValue } from "../../graph/types.js";
import type { RunRow } from "../../store/rows.js";
import { requireRoom } from "../limits/index.js";
import { ask, type Routine } from "../routines.js";
import type { BuiltDag, Facts, NewRun } from "../types.js";
import type { EditCommand } from "./edits.js";

export interface Target extends BuiltDag {
  build: string;
  /** The run's params there, if that build adds to them. */
  params?: StoredValue;
}

/** Whether a resume that does not say otherwise leaves the run on the build that a clear has just chosen for it. */
export function keepsBuild({ keeps_build, ended_at }: RunRow): boolean {
  return keeps_build === 1 && ended_at === null;
}

/** Throws if the build lacks what the command names, or cannot take the run's params. */
export function* targetOf({ row, plan, config }: NewRun, command: EditCommand, facts: Facts): Routine<Target> {
  const own = { build: row.build, plan, config };
  if (command.type !== "mark" && !(command.original ?? (command.type === "resume" && keepsBuild(row)))) {
    const build = command.build ?? (yield* ask("currentBuild")) ?? row.build;
    if (build !== row.build) return yield* otherBuild({ row, plan, config }, build, command, facts);
  }
  if (command.type !== "resume") plan.task(command.taskId);
  return own;
}

function* otherBuild({ row, plan }: NewRun, build: string, command: EditCommand, facts: Facts): Routine<Target> {
  const dagId = yield* ask("dagIdInBuild", build, row.dag_id);
  if (dagId === undefined) throw cannotMove(row, build, `it has no DAG "${row.dag_id}"`);
  const built = yield* ask("builtDag", build, dagId);
  if (command.type !== "resume") {
    if (plan.find(command.taskId) && !built.plan.find(command.taskId)) {
      const renamed = findByAnyId(built.plan, idsOf(plan, command.taskId))?.id;
      if (renamed === undefined) throw cannotMove(row, build, `it has no task "${command.taskId}"`);
      throw cannotMove(row, build, `there "${command.taskId}" is named "${renamed}"`, `clear "${renamed}", `);
    }
    built.plan.task(command.taskId);
  }
  let { params } = row;
  let misfit = "";
  try {
    if (mayAddDefaults(plan, built.plan)) params = yield* ask("withDefaults", row, build, dagId);
  } catch (error) {
    if (!isTaskflowError(error) || error.kind !== "invalid") throw error;
    // The run may still have all that the build needs.
    misfit = error.issues.map(({ field, message }) => ` (${field}: ${message})`).join("");
  }
  const problem = paramsObstacle(plan, built.plan, decode(params) as object);
  if (problem) throw cannotMove(row, build, problem + misfit);
  yield* requireRoom(built.plan, facts);
  return { build, ...built, ...(params !== row.params && { params }) };
}

/** `first` is a further fix, which the message names before `--original` and a new run. */
export function cannotMove(row: RunRow, build: string, problem: string, first: string = ""): TaskflowError {
  return new TaskflowError(
    "conflict",
    `The run ${row.run_id} cannot move to the build ${build}: ${problem}. Nothing was changed. ` +
      `You can ${first}keep the run's own build with --original, or start a new run.`,
  );
}
