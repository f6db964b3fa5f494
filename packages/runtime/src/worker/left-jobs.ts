import { decode } from "@taskflow/sdk/codec";
import { cancelRecordedJob, type JobRecord } from "@taskflow/sdk/job-records";
import type { StoredEvent } from "../runners/types.js";
import type { Surroundings } from "./surroundings.js";

/** Taskflow's own listener. It cancels the outside jobs of an instance that has ended while no process followed them. */
export async function cancelLeftJobs(around: Surroundings, event: StoredEvent): Promise<void> {
  const { dagId, runId, taskId, mapIndex = [], attempt = 0, error } = event;
  if (taskId === undefined) return;
  // A resume that has come first finds the jobs of an interrupted attempt again. One that comes later must not.
  if (error?.name === "Interrupted" && !(await around.host.giveUpJobs({ runId, taskId, mapIndex, attempt }))) return;
  const entries = await around.host.readState({ runId, taskId, mapIndex });
  const records = entries.filter(({ kind }) => kind === "job").map(({ value }) => decode(value) as JobRecord);
  // The instance may have been cleared since the event, and have started other jobs.
  const left = records.filter((record) => !record.finished && record.attempt <= attempt);
  if (left.length > 0) await cancelJobs(around, dagId, left);
}

export async function cancelJobs(around: Surroundings, dagId: string, records: readonly JobRecord[]): Promise<void> {
  // Each kind of job is registered as its file loads.
  await around.dag(dagId);
  const outcomes = await Promise.allSettled(records.map(cancelRecordedJob));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}
