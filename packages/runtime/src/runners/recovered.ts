import type { AttemptId, AttemptResult, Printed, Recovered } from "./types.js";

/** The attempts of a job, without what it takes to run them. */
export interface JobOutline {
  runs: readonly { runId: string }[];
  attempts: readonly (Omit<AttemptId, "runId"> & { run: number })[];
}

/** A job that its scheduler or remote worker did not live to conclude. */
export interface LeftJob<Result = AttemptResult> extends JobOutline {
  /** Rises with each job of that owner. */
  order: number;
  /** What is proved of each attempt, by position. */
  resultOf(index: number): Result;
  /** The output of the attempts that have ended and had any, by position. */
  printed?: readonly (Printed | undefined)[];
}

export function unstarted(): AttemptResult {
  return { outcome: { type: "unstarted" }, startedAt: 0, endedAt: Date.now() };
}

/** The result of an attempt that had begun, or may have, when `lost` died. */
export function interrupted(lost: string): AttemptResult {
  const message = `The attempt was interrupted: its ${lost}. \`taskflow resume\` runs it again.`;
  return { outcome: { type: "interrupted", message }, startedAt: 0, endedAt: Date.now() };
}

/** An attempt that one job gave back may be part of a later one, so only the last job that had it counts. */
export function recoveredFrom<Result>(jobs: readonly LeftJob<Result>[]): Recovered<Result>[] {
  const latest = new Map<string, Recovered<Result>>();
  for (const job of jobs.toSorted((a, b) => a.order - b.order)) {
    for (const [index, { run, taskId, mapIndex, attempt }] of job.attempts.entries()) {
      const id = { runId: job.runs[run]!.runId, taskId, mapIndex, attempt };
      const printed = job.printed?.[index];
      latest.set(JSON.stringify(id), { ...id, result: job.resultOf(index), ...(printed && { printed }) });
    }
  }
  return [...latest.values()];
}
