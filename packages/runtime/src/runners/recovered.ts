import type { AttemptResult, Job, Recovered } from "./types.js";

/** A dead scheduler's job, with what is proved about each of its attempts, by position. */
export interface LeftJob extends Pick<Job, "id" | "runs" | "attempts"> {
  results: readonly (AttemptResult | undefined)[];
}

/** An attempt that one job gave back may be part of a later one, so only the last job that had it counts. */
export function recoveredFrom(jobs: readonly LeftJob[]): Recovered[] {
  const latest = new Map<string, Recovered | undefined>();
  for (const { runs, attempts, results } of jobs.toSorted((a, b) => a.id - b.id)) {
    for (const [index, { run, taskId, mapIndex, attempt }] of attempts.entries()) {
      const id = { runId: runs[run]!.runId, taskId, mapIndex, attempt };
      const result = results[index];
      latest.set(JSON.stringify(id), result && { ...id, result });
    }
  }
  return [...latest.values()].filter((recovered) => recovered !== undefined);
}
