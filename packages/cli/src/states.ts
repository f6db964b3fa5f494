/** How runs and tasks are put into words and colours. */
import type { Run, StateCounts, TaskSummary } from "@taskflow/runtime/api";
import { formatDuration } from "@taskflow/sdk/duration";
import { isFinal, TASK_STATES, type TaskState } from "@taskflow/sdk/states";
import type { Colour } from "./output.js";

export const STATE_STYLE: Record<TaskState, { mark: string; colour: Colour }> = {
  pending: { mark: "·", colour: "dim" },
  queued: { mark: "◦", colour: "yellow" },
  running: { mark: "▸", colour: "cyan" },
  waiting: { mark: "…", colour: "magenta" },
  up_for_retry: { mark: "↻", colour: "yellow" },
  success: { mark: "✔", colour: "green" },
  failed: { mark: "✖", colour: "red" },
  skipped: { mark: "↓", colour: "dim" },
  upstream_failed: { mark: "⊘", colour: "yellow" },
  cancelled: { mark: "⊘", colour: "dim" },
};

/** A state as a table's cell. */
export function stateCell(state: TaskState): { text: string; colour: Colour } {
  return { text: state, colour: STATE_STYLE[state].colour };
}

/** `18 success, 2 failed`. */
export function describeCounts(counts: StateCounts): string {
  return TASK_STATES.flatMap((state) => (counts[state] ? `${counts[state]} ${state}` : [])).join(", ");
}

export function addCounts(tasks: readonly TaskSummary[]): StateCounts {
  const sum: StateCounts = {};
  for (const { counts } of tasks)
    for (const state of TASK_STATES) sum[state] = (sum[state] ?? 0) + (counts[state] ?? 0);
  return sum;
}

/** How long something took, or has taken so far, in one stretch of time or several. */
export function elapsed(...stretches: { startedAt: string | null; endedAt: string | null }[]): string | undefined {
  const lengths = stretches.flatMap(({ startedAt, endedAt }) =>
    startedAt === null
      ? []
      : Math.max(0, (endedAt === null ? Date.now() : Date.parse(endedAt)) - Date.parse(startedAt)),
  );
  return lengths.length > 0 ? formatDuration(lengths.reduce((sum, length) => sum + length)) : undefined;
}

/** What there is to say of a task besides its state: its items, its attempts and its time. */
export function taskDetails(task: TaskSummary): string {
  const { mapped, total, counts, attempts, state } = task;
  const others = describeCounts({ ...counts, success: 0, pending: 0, queued: 0 });
  // A task that ended before its list was known has one row, which is no item.
  const neverBegan = total === 1 && attempts === 0 && isFinal(state) && state !== "success";
  const items =
    mapped && state !== "pending" && !neverBegan && `${counts.success ?? 0}/${total}${others && ` (${others})`}`;
  const stale = task.stale && (mapped ? `${task.stale} stale` : "stale");
  const cached = task.cached && (mapped ? `${task.cached} cached` : "cached");
  return [stale, items, cached, attempts > 1 && `attempt ${attempts}`, elapsed(...(task.stretches ?? [task]))]
    .filter(Boolean)
    .join(", ");
}

/** A run's state, with whether a later run has repaired it or it holds stale results. */
export function runCell({
  state,
  repairedBy,
  stale,
}: Pick<Run, "state" | "repairedBy" | "stale">): ReturnType<typeof stateCell> {
  if (repairedBy) return { text: `${state}, repaired`, colour: "dim" };
  return stale ? { text: `${state}, stale`, colour: "yellow" } : stateCell(state);
}

/** What to do about a run's stale results. */
export function describeStale(
  { runId, state, resumeFirst = [] }: Pick<Run, "runId" | "state" | "resumeFirst">,
  tasks: readonly TaskSummary[],
): string {
  const stale = tasks.filter((task) => task.stale);
  const ids = stale.map(({ id }) => id);
  // The next resume runs what failed or was cancelled, stale or not.
  const isKept = !isFinal(state) || stale.some(({ counts }) => counts.success || counts.skipped);
  const cause = resumeFirst.length > 0 ? " What it waits for is stale too." : "";
  const commands = [...resumeFirst, runId].map((id) => `taskflow resume ${id}`).join(" && ");
  return `Stale, for having read a result that was replaced since: ${ids.join(", ")}.${cause} To compute them again${state === "success" || !isKept ? "" : ", once the run has succeeded"}: ${commands}`;
}

/** An ISO time to the second, for tables. */
export function shortTime(time: string | null): string | undefined {
  return time?.replace(/\.\d+Z$/, "Z");
}
