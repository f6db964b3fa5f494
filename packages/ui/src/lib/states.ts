import type { Run, StateCounts, TaskState } from "@taskflow/server/api/types";
import { formatNumber } from "./format.js";

/** The name of each state, from the one that most needs attention to the one that least does. */
export const STATE_LABELS: Record<TaskState, string> = {
  failed: "Failed",
  up_for_retry: "Up for retry",
  running: "Running",
  waiting: "Waiting",
  queued: "Queued",
  upstream_failed: "Upstream failed",
  cancelled: "Cancelled",
  pending: "Pending",
  success: "Success",
  skipped: "Skipped",
};

const BY_ATTENTION = Object.keys(STATE_LABELS) as TaskState[];

/** The states that occur, with their counts, most in need of attention first. */
export function countsInOrder(counts: StateCounts): [TaskState, number][] {
  return BY_ATTENTION.flatMap((state): [TaskState, number][] => (counts[state] ? [[state, counts[state]]] : []));
}

/** The one state that stands for many instances. */
export function leadingState(counts: StateCounts): TaskState | undefined {
  return BY_ATTENTION.find((state) => counts[state]);
}

/** Adds counts up, state by state. */
export function sumCounts(all: Iterable<StateCounts>): StateCounts {
  const sum: StateCounts = {};
  for (const counts of all) {
    for (const [state, count] of Object.entries(counts) as [TaskState, number][])
      sum[state] = (sum[state] ?? 0) + count;
  }
  return sum;
}

/** `2 failed, 40 success`. */
export function describeCounts(counts: StateCounts): string {
  const parts = countsInOrder(counts).map(
    ([state, count]) => `${formatNumber(count)} ${STATE_LABELS[state].toLowerCase()}`,
  );
  return parts.join(", ") || "No instances";
}

/** The choices of a filter on the state of runs. */
export const RUN_STATE_OPTIONS = [
  ["", "Any state"],
  ...(["failed", "running", "queued", "success", "cancelled"] as const).map(
    (state) => [state, STATE_LABELS[state]] as const,
  ),
] as const;

export function describeRunState({ state, repairedBy, stale }: Pick<Run, "state" | "repairedBy" | "stale">): string {
  return repairedBy
    ? `${STATE_LABELS[state]}, and repaired by a later run`
    : STATE_LABELS[state] + (stale ? ", stale" : "");
}
