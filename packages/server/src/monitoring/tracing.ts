import { ROOT_CONTEXT, type Span, SpanStatusCode, trace } from "@opentelemetry/api";
import { type InstanceRow, isoTime, parsed, parseMapKey, type RunRow, type Scheduler } from "@taskflow/runtime/api";
import type { ErrorInfo } from "@taskflow/sdk/errors";
import { type Ended, observeCommits, type Observer } from "./endings.js";

function end(span: Span, row: (RunRow | InstanceRow) & { ended_at: number }): void {
  span.setAttribute("taskflow.state", row.state);
  if (row.state === "failed" || row.state === "up_for_retry") {
    const error = parsed<ErrorInfo>(row.error);
    if (error) span.recordException(error, new Date(row.ended_at));
    span.setStatus({ code: SpanStatusCode.ERROR, message: error?.message });
  }
  span.end(new Date(row.ended_at));
}

/** A span per run, with one below it per attempt. Without an OpenTelemetry SDK no run is recorded, so no attempt is. */
export class Tracing implements Observer {
  private readonly tracer = trace.getTracer("taskflow");
  private readonly runs = new Map<string, Span>();

  runStarted(run: Ended<RunRow>): void {
    const attributes = {
      "taskflow.dag_id": run.dag_id,
      "taskflow.run_id": run.run_id,
      "taskflow.kind": run.kind,
      "taskflow.logical_date": isoTime(run.logical_date),
    };
    const span = this.tracer.startSpan(
      `run ${run.dag_id}`,
      { startTime: new Date(run.started_at), attributes },
      ROOT_CONTEXT,
    );
    if (span.isRecording()) this.runs.set(run.run_id, span);
  }

  attemptEnded(attempt: Ended<InstanceRow>, run: RunRow): void {
    const parent = this.runs.get(run.run_id);
    if (!parent) return;
    const attributes = {
      "taskflow.dag_id": run.dag_id,
      "taskflow.run_id": run.run_id,
      "taskflow.task_id": attempt.task_id,
      "taskflow.map_index": parseMapKey(attempt.map_key),
      "taskflow.attempt": attempt.attempt,
      "taskflow.pool": attempt.pool ?? undefined,
    };
    const options = { startTime: new Date(attempt.started_at), attributes };
    end(this.tracer.startSpan(`task ${attempt.task_id}`, options, trace.setSpan(ROOT_CONTEXT, parent)), attempt);
  }

  runEnded(run: Ended<RunRow>): void {
    const span = this.runs.get(run.run_id);
    this.runs.delete(run.run_id);
    if (span) end(span, run);
  }

  /** Ends the spans of the runs that outlive this process, so that their attempts have a parent. */
  close(): void {
    for (const span of this.runs.values()) span.setAttribute("taskflow.state", "running").end();
    this.runs.clear();
  }
}

/** Makes spans for the runs of a scheduler. Returns a function to call once that has stopped. */
export function traceRuns(scheduler: Scheduler): () => void {
  const tracing = new Tracing();
  scheduler.onCommit(observeCommits([tracing]));
  return () => tracing.close();
}
