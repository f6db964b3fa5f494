import { ROOT_CONTEXT, type Span, SpanStatusCode, trace } from "@opentelemetry/api";
import {
  type InstanceRow,
  isoTime,
  mapKey,
  parsed,
  parseMapKey,
  type Ready,
  type RunRow,
  type Scheduler,
} from "@taskflow/runtime/api";
import type { ErrorInfo } from "@taskflow/sdk/errors";
import { type Ended, observeCommits, type Observer } from "./endings.js";

type AttemptKey = Pick<InstanceRow, "run_id" | "task_id" | "map_key" | "attempt">;

function keyOf({ run_id, task_id, map_key, attempt }: AttemptKey): string {
  return `${run_id} ${attempt} ${map_key} ${task_id}`;
}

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
  private readonly runs = new Map<string, { span: Span; attempts: Map<string, Span> }>();
  /** The runs that `runStarted` has heard of, so that the sampler decides once for each. */
  private readonly seen = new Set<string>();

  runStarted(run: Ended<RunRow>): void {
    if (this.seen.size === this.seen.add(run.run_id).size) return;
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
    if (span.isRecording()) this.runs.set(run.run_id, { span, attempts: new Map() });
  }

  /** Starts the attempts' spans ahead of their jobs, so that the tasks' own spans can name them as parents. */
  readonly reserving = ({ runs, instances, reserved }: Ready): void => {
    if (reserved.length === 0) return;
    for (const run of runs)
      if (run.state === "running" && run.started_at !== null) this.runStarted(run as Ended<RunRow>);
    if (this.runs.size === 0) return;
    const resumed = new Set(instances.filter(({ progress }) => progress?.includes('"sensing":true')).map(keyOf));
    for (const job of reserved) {
      for (const request of job.attempts) {
        const { runId, dagId } = job.runs[request.run]!;
        const run = this.runs.get(runId);
        if (!run) continue;
        const { taskId, mapIndex, attempt } = request;
        const row = { run_id: runId, task_id: taskId, map_key: mapKey(mapIndex), attempt };
        // A sensor's checks are one attempt. The span of an attempt that was given back never ends, and is dropped.
        const span =
          (resumed.has(keyOf(row)) && run.attempts.get(keyOf(row))) || this.startAttempt(run.span, dagId, row);
        run.attempts.set(keyOf(row), span);
        const { traceId, spanId, traceFlags } = span.spanContext();
        request.span = { traceId, spanId, traceFlags };
      }
    }
  };

  attemptEnded(attempt: Ended<InstanceRow>, { run_id, dag_id }: RunRow): void {
    const run = this.runs.get(run_id);
    if (!run) return;
    const span = run.attempts.get(keyOf(attempt)) ?? this.startAttempt(run.span, dag_id, attempt, attempt.started_at);
    run.attempts.delete(keyOf(attempt));
    if (attempt.pool !== null) span.setAttribute("taskflow.pool", attempt.pool);
    end(span, attempt);
  }

  private startAttempt(parent: Span, dagId: string, attempt: AttemptKey, startedAt: number = Date.now()): Span {
    const attributes = {
      "taskflow.dag_id": dagId,
      "taskflow.run_id": attempt.run_id,
      "taskflow.task_id": attempt.task_id,
      "taskflow.map_index": parseMapKey(attempt.map_key),
      "taskflow.attempt": attempt.attempt,
    };
    const options = { startTime: new Date(startedAt), attributes };
    return this.tracer.startSpan(`task ${attempt.task_id}`, options, trace.setSpan(ROOT_CONTEXT, parent));
  }

  runEnded(run: Ended<RunRow>): void {
    const span = this.runs.get(run.run_id)?.span;
    this.runs.delete(run.run_id);
    this.seen.delete(run.run_id);
    if (span) end(span, run);
  }

  /** Ends the spans of the runs that outlive this process, so that their attempts have a parent. */
  close(): void {
    for (const { span } of this.runs.values()) span.setAttribute("taskflow.state", "running").end();
    this.runs.clear();
  }
}

/** Makes spans for the runs of a scheduler. Returns a function to call once that has stopped. */
export function traceRuns(scheduler: Scheduler): () => void {
  const tracing = new Tracing();
  scheduler.onReserving = tracing.reserving;
  scheduler.onCommit(observeCommits([tracing]));
  return () => tracing.close();
}
