import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal } from "@taskflow/sdk/states";
import { instanceKey, instanceName, mapKey } from "../../graph/map-key.js";
import { sourcesOf } from "../../graph/reads.js";
import type { Ending } from "../../graph/types.js";
import { ask, nextCommit, type Routine } from "../routines.js";
import type { Command, CommandResult } from "../types.js";
import type { Execution } from "./execution.js";
import type { Instance } from "./instance.js";
import type { RunRecord } from "./record.js";
import { listed, select } from "./selection.js";
import { storeValue } from "./values.js";

type Approve = Extract<Command, { type: "approve" }>;

/** Ends the selected approvals that wait. It undoes nothing, so the run's graph takes the answer as it is. */
export function* approve(
  record: RunRecord,
  execution: Execution | undefined,
  command: Approve,
  slice: number,
): Routine<CommandResult> {
  const { taskId, approved, values, by } = command;
  const { manifest } = record.plan.task(taskId);
  if (manifest.kind !== "approval")
    throw new TaskflowError("invalid", `Task "${taskId}" is not an approval. To decide its state, mark it.`);
  const asked = execution ? waiting(execution, command) : [];
  if (asked.length === 0) throw yield* notWaiting(record, command);
  const attempts = asked.map(({ row }) => row.attempt);
  yield* requireSameQuestion(record, command, attempts);
  if (approved) yield* requireFreshQuestion(record, command);

  let ending: Ending = { state: "success" };
  if (!approved) ending = { state: "failed", error: { name: "Rejected", message: `Rejected by ${by}.` } };
  else if (manifest.form)
    ending.value = yield* storeValue(record.row, yield* ask("parseAnswer", manifest, values ?? {}));
  const answered = [];
  for (const [position, instance] of asked.entries()) {
    if (position > 0 && position % slice === 0) yield* nextCommit();
    // Its timeout may have passed meanwhile.
    if (instance.row.state !== "waiting" || instance.row.attempt !== attempts[position]) continue;
    execution!.end(instance, ending);
    answered.push({ taskId, mapIndex: instance.mapIndex, count: 1 });
  }
  if (answered.length === 0) throw yield* notWaiting(record, command);
  return listed(record.plan, answered);
}

/** An answer that names no attempt is taken, unless the question was changed while it was open. */
function* requireSameQuestion({ id }: RunRecord, command: Approve, attempts: readonly number[]): Routine {
  const { taskId, mapIndex, attempt } = command;
  const other = attempts.find((each) => each !== (attempt ?? 1));
  if (other === undefined) return;
  if (attempt === undefined && !(yield* ask("hasChangedPrompt", id, { taskId, mapIndex }))) return;
  const problem = attempt === undefined ? "has changed its question" : `is not asking in attempt ${attempt}`;
  throw new TaskflowError(
    "conflict",
    `"${instanceName(taskId, mapIndex)}" ${problem}, so nothing was answered. Read what attempt ${other} asks, in the web app or with \`taskflow why ${id} ${taskId}\`, and answer that: --attempt ${other}.`,
  );
}

/** A prompt that was made from a stale result shows an old value, while the tasks after the approval get the new one. */
function* requireFreshQuestion({ id, plan }: RunRecord, command: Approve): Routine {
  const sources = sourcesOf(plan, command);
  const stale = sources.length > 0 ? yield* ask("staleTask", id, sources) : undefined;
  if (stale === undefined) return;
  const isOutdated = (yield* ask("outdatedTasks", id)).includes(stale);
  throw new TaskflowError(
    "conflict",
    `"${instanceName(command.taskId, command.mapIndex)}" asks about the result of "${stale}", which is stale, so nothing was approved. Compute it again first: taskflow ${isOutdated ? `resume ${id}` : `tasks clear ${id} ${stale} --downstream`}`,
  );
}

function waiting({ active, history }: Execution, { taskId, mapIndex }: Approve): Instance[] {
  const prefix = mapKey(mapIndex);
  const exact = active.get(instanceKey(taskId, prefix));
  return (exact ? [exact] : [...active.values(), ...history.unfinished.values()]).filter(
    ({ row }) => row.task_id === taskId && row.state === "waiting" && row.map_key.startsWith(prefix),
  );
}

function* notWaiting({ id, plan }: RunRecord, command: Approve): Routine<TaskflowError> {
  const [first] = yield* select(id, plan, command);
  const [row] = first ? yield* ask("rows", id, [{ ...first, count: 1 }]) : [];
  const problem =
    row && isFinal(row.state)
      ? `is ${row.state}, not waiting for an answer. Clear it to ask again.`
      : `has not been reached yet. \`taskflow why ${id} ${command.taskId}\` says what it waits for.`;
  return new TaskflowError("conflict", `"${instanceName(command.taskId, command.mapIndex)}" ${problem}`);
}
