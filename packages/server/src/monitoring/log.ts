import { parsed, parseMapKey } from "@taskflow/runtime/api";
import { type ErrorInfo, TaskflowError } from "@taskflow/sdk/errors";
import { suggest } from "@taskflow/sdk/suggest";
import pino, { type Logger } from "pino";
import type { Observer } from "./endings.js";

/** One JSON object a line, on stderr. `TASKFLOW_LOG_LEVEL` overrides the level. */
export function createLog(defaultLevel: "info" | "warn"): Logger {
  const level = process.env.TASKFLOW_LOG_LEVEL || defaultLevel;
  const levels = [...Object.keys(pino.levels.values), "silent"];
  if (!levels.includes(level)) {
    throw new TaskflowError("invalid", `TASKFLOW_LOG_LEVEL cannot be "${level}". ${suggest(level, levels)}`);
  }
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, formatters, timestamp: pino.stdTimeFunctions.isoTime }, process.stderr);
}

/** Logs the start and end of each run, and each attempt or delivery that fails. */
export function logRuns(log: Logger): Observer {
  return {
    runStarted: ({ dag_id: dagId, run_id: runId, kind }) => log.info({ dagId, runId, kind }, "run started"),
    attemptEnded({ task_id: taskId, map_key, attempt, state, error }, { dag_id: dagId, run_id: runId }) {
      if (state !== "failed" && state !== "up_for_retry") return;
      const instance = { dagId, runId, taskId, mapIndex: parseMapKey(map_key) };
      log.warn({ ...instance, attempt, state, error: parsed<ErrorInfo>(error)?.message }, "attempt failed");
    },
    deliveryFailed({ run_id: runId, task_id: taskId, event, receiver, state, tries, error }) {
      const { eventId, type } = JSON.parse(event) as { eventId: string; type: string };
      const fields = { runId, taskId, eventId, type, receiver, tries, error: parsed<ErrorInfo>(error)?.message };
      if (state === "failed") log.error(fields, "delivery given up");
      else log.warn(fields, "delivery failed");
    },
    runEnded({ dag_id: dagId, run_id: runId, state, started_at, ended_at }) {
      log.info({ dagId, runId, state, ms: Math.round(ended_at - (started_at ?? ended_at)) }, "run ended");
    },
  };
}
