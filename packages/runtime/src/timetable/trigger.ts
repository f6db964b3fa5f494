import type { Scheduler } from "../shell/scheduler.js";
import type { RunRequest } from "../shell/types.js";
import type { Scheduled } from "./ticks.js";

export type ManualRequest = Pick<
  RunRequest,
  "params" | "kind" | "build" | "logicalDate" | "intervalStart" | "latestUntil" | "idempotencyKey"
>;

/** Creates a run that was asked for by hand. Its data interval starts at the tick before its logical date. */
export async function triggerRun(
  scheduler: Scheduler,
  dag: Scheduled,
  request: ManualRequest,
): ReturnType<Scheduler["trigger"]> {
  // Only a DAG with a schedule waits for the cron library to load.
  const ticks = dag.schedule && (await import("./ticks.js")).ticksOf(dag);
  if (!ticks) return scheduler.trigger({ ...request, dagId: dag.id });
  const { logicalDate = Date.now(), latestUntil = ticks.after(logicalDate) } = request;
  return scheduler.trigger({ ...ticks.at(logicalDate), ...request, logicalDate, dagId: dag.id, latestUntil });
}
