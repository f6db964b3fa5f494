/** The words for a `Reason`, the same in every interface. */
import { exactDuration, formatDuration } from "@taskflow/sdk/duration";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { TaskState } from "@taskflow/sdk/states";
import { instanceName } from "../graph/map-key.js";
import type { InstanceId, Reason } from "../graph/types.js";
import type { Reason as ShownReason } from "./shapes/common.js";
import { isoTime } from "./sql.js";

/** What follows an instance's name in a sentence about its state. */
export const STATE_WORDS: Record<TaskState, string> = {
  pending: "is pending",
  queued: "is queued",
  running: "is running",
  waiting: "is waiting",
  up_for_retry: "is up for retry",
  success: "succeeded",
  failed: "failed",
  skipped: "was skipped",
  upstream_failed: "could not run",
  cancelled: "was cancelled",
};

/** Reads a map index as `instanceName` and `logUrl` write it: `3.1`. */
export function parseMapIndex(text = ""): number[] {
  if (/^(\d{1,9}(\.\d{1,9})*)?$/.test(text)) return text === "" ? [] : text.split(".").map(Number);
  throw new TaskflowError("invalid", `"${text}" is not a map index. Expected one number per level, such as 3 or 3.1.`);
}

/** `1 slot`, `2 slots`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

const named = ({ taskId, mapIndex }: InstanceId): string => instanceName(taskId, mapIndex);

function awaitedRun({
  dagId,
  task,
  logicalDate,
  runId,
}: Extract<Reason, { type: "other_dag" | "other_server" }>): string {
  const run = `${task === undefined ? "" : `task "${task}" in `}the run of DAG "${dagId}"`;
  if (logicalDate === undefined) return run;
  return `${run} for ${isoTime(logicalDate)}${runId === undefined ? ", which does not exist yet" : ""}`;
}

/** A reason as one sentence about the instance that has it. */
export function describeReason(reason: Reason): string {
  switch (reason.type) {
    case "trigger_rule": {
      const cause = reason.cause ? `, because ${named(reason.cause)} ${STATE_WORDS[reason.cause.state]}` : "";
      return `Its trigger rule ${reason.rule} was not met${cause}.`;
    }
    case "setup":
      return `Its setup ${named(reason.cause)} ${STATE_WORDS[reason.cause.state]}.`;
    case "not_chosen":
      return `${named(reason.by)} chose another branch.`;
    case "short_circuit":
      return `The short-circuit ${named(reason.by)} gave a falsy result.`;
    case "skipped_itself":
      return `It called skip(${reason.message ? JSON.stringify(reason.message) : ""}).`;
    case "pool":
      return `It needs ${counted(reason.slots, "slot")} of pool "${reason.pool}".`;
    case "max_active":
      return `The task is at its maxActive of ${reason.limit}, counted across all runs.`;
    case "pool_rate":
      return `Pool "${reason.pool}" is at its rate of ${counted(reason.limit, "attempt")} in any ${formatDuration(reason.per)}.`;
    case "max_active_by":
      return `The task is at its maxActiveBy of ${reason.limit} for one value of "${reason.field}", counted across all runs.`;
    case "group_max_active":
      return `Its group "${reason.group}" is at its maxActive of ${reason.limit}, counted across all runs.`;
    case "group_retry":
      return `Its group "${reason.group}" runs again from its first task at ${isoTime(reason.at)}, or when its other tasks have ended. That is retry ${reason.retry} of ${reason.retries}.`;
    case "max_active_tasks":
      return `The DAG is at its maxActiveTasks of ${reason.limit}.`;
    case "process":
      return "It waits for a free process. More start as they are needed, up to the config's parallelism.";
    case "worker":
      return `No worker of queue "${reason.queue}" is free.`;
    case "no_worker":
      return `No worker serves queue "${reason.queue}". Start one with \`taskflow worker -q ${reason.queue}\`.`;
    case "depends_on_past":
      if (reason.rerunId)
        return `It has dependsOnPast, and waits until the rerun ${reason.rerunId} reaches this run or is cancelled.`;
      return `It has dependsOnPast, and has not succeeded in the earlier run ${reason.runId}.`;
    case "retry":
      return `Its next attempt starts at ${isoTime(reason.at)}.`;
    case "sensor": {
      const until = reason.until === undefined ? "" : `, and gives up at ${isoTime(reason.until)}`;
      return `It answered notYet(). It checks again at ${isoTime(reason.at)}${until}.`;
    }
    case "triggered_run":
      return `It waits for the run ${reason.runId} of DAG "${reason.dagId}", which it started.`;
    case "other_dag":
      return `It waits for ${awaitedRun(reason)}.`;
    case "other_server": {
      const { connection, runId, state, problem } = reason;
      const seen = state === undefined ? "" : ` Its state was last ${state}, in the run ${runId}.`;
      const trouble = problem === undefined ? "" : ` That server cannot be asked now, and will be again: ${problem}`;
      return `On the server of connection "${connection}", it waits for ${awaitedRun(reason)}.${seen}${trouble.replace(/[^.]$/, "$&.")}`;
    }
    case "approval":
      return `It waits for a person's approval: ${reason.prompt}`;
    case "cached": {
      const source = reason.source ? `the run ${reason.source.runId}` : "a run that has since been removed";
      const replaced =
        " That result has since been cleared, marked or made stale there. Clear this task to compute it again.";
      return `Its result is from the cache: ${source} computed it at ${isoTime(reason.at)}.${reason.isReplaced ? replaced : ""}`;
    }
    case "cache_miss": {
      const notKept = reason.notKept === undefined ? "" : ` The result is not kept, because ${reason.notKept}.`;
      return `It missed the cache: ${reason.miss}.${notKept}`;
    }
    case "marked":
      return `It was marked so by ${reason.by}.`;
    case "cancelled":
      return "Its run was cancelled.";
    case "run_timeout":
      return `Its run passed the DAG's timeout of ${exactDuration(reason.timeout)}.`;
  }
}

/** A reason with its words. */
export function toReason(reason: Reason | null | undefined): ShownReason | null {
  return reason ? { ...reason, text: describeReason(reason) } : null;
}
