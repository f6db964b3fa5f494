/** What an edit does to outside jobs. An instance that is reset may run much later, or never, so it cannot be left to cancel its own. */
import { type Span, subtract } from "../../graph/spans.js";
import type { LiveJob } from "../ports.js";
import { ask, type Routine } from "../routines.js";
import type { BuiltDag } from "../types.js";
import type { Notice } from "./notices.js";
import type { RunRecord } from "./record.js";

/** A notice for each job that no attempt will follow on `target`. `continued` is from `continuedTasks`. */
export function* droppedJobs(
  record: RunRecord,
  target: BuiltDag,
  reset: readonly Span[],
  continued: readonly string[],
): Routine<Notice[]> {
  const jobs = (yield* ask("liveJobs", record.id)).map((job) => ({ ...job, count: 1, job }));
  const kept = new Set([...subtract(jobs, reset)].map(({ job }) => job));
  const isFollowed = (job: LiveJob): boolean => {
    const isKept = kept.has(job);
    if (isKept && (job.state === "running" || target.plan === record.plan)) return true;
    const fits = target.config.outsideJobs === true && target.plan.find(job.taskId)?.depth === job.mapIndex.length;
    return fits && (isKept || (job.mayContinue && continued.includes(job.taskId)));
  };
  const { build, dag_id: dagId } = record.row;
  return jobs
    .filter(({ job }) => !isFollowed(job))
    .map(({ taskId, mapIndex, attempt, record }) => ({
      receiver: "listener",
      type: "onTaskCancelled",
      happening: { taskId, mapIndex, attempt, state: "cancelled", droppedJob: { build, dagId, record } },
    }));
}
