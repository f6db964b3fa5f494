/** What an attempt's outcome means for its instance. Pure: the time is an argument. */
import { exactDuration } from "@taskflow/sdk/duration";
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { TaskSettings } from "@taskflow/sdk/manifest";
import type { Ending, Reason } from "../../graph/types.js";
import type { Outcome } from "../../runners/types.js";
import type { Progress } from "../../store/rows.js";

const DEFAULT_RETRY_DELAY = 10_000;
/** Backoff stops growing at a day unless `maxRetryDelay` says otherwise, as in Airflow. */
const DEFAULT_MAX_RETRY_DELAY = 86_400_000;
/** How often an instance with retries may be interrupted without spending one. */
const FREE_INTERRUPTIONS = 3;

/** The instance runs again at `progress.wakeAt`. */
export interface Rest {
  state: "up_for_retry" | "waiting";
  progress: Progress;
  reason: Reason;
  error?: ErrorInfo;
}

export function nextStep(
  outcome: Exclude<Outcome, { type: "aborted" | "unstarted" }>,
  options: TaskSettings,
  progress: Progress,
  { startedAt, now }: { startedAt: number; now: number },
): Ending | Rest {
  switch (outcome.type) {
    case "success":
      return { state: "success", value: outcome.value, stops: outcome.stops };
    case "skipped":
      return { state: "skipped", reason: { type: "skipped_itself", message: outcome.message } };
    case "failed":
      return outcome.final
        ? { state: "failed", error: outcome.error }
        : spendRetry(outcome.error, options, progress, now);
    case "interrupted": {
      const error = { name: "Interrupted", message: outcome.message };
      const { retries = 0, interruptions = 0 } = progress;
      if (!options.retries || interruptions >= FREE_INTERRUPTIONS) return spendRetry(error, options, progress, now);
      return retryAt(now, error, { retries, interruptions: interruptions + 1 });
    }
    case "not_yet": {
      const until = outcome.timeout === undefined ? undefined : startedAt + outcome.timeout;
      if (until !== undefined && now >= until) {
        const message = `The sensor was still not ready after its timeout of ${exactDuration(outcome.timeout!)}.`;
        return { state: "failed", error: { name: "SensorTimeout", message } };
      }
      const wakeAt = Math.min(now + outcome.every, until ?? Infinity);
      const reason: Reason = { type: "sensor", at: wakeAt, ...(until !== undefined && { until }) };
      return { state: "waiting", progress: { ...progress, wakeAt, sensing: true }, reason };
    }
  }
}

export function spendRetry(error: ErrorInfo, options: TaskSettings, progress: Progress, now: number): Ending | Rest {
  const { retries: spent = 0, interruptions = 0 } = progress;
  const { retries = 0, retryDelay = DEFAULT_RETRY_DELAY, retryBackoff = 1 } = options;
  if (spent >= retries) return { state: "failed", error };
  const longest = options.maxRetryDelay ?? Math.max(retryDelay, DEFAULT_MAX_RETRY_DELAY);
  const delay = retryDelay && Math.min(retryDelay * retryBackoff ** spent, longest);
  return retryAt(now + Math.round(delay), error, { retries: spent + 1, interruptions });
}

function retryAt(wakeAt: number, error: ErrorInfo, progress: Progress): Rest {
  return { state: "up_for_retry", progress: { ...progress, wakeAt }, reason: { type: "retry", at: wakeAt }, error };
}
