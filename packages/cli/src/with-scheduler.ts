import { type Scheduler, type SchedulerOptions, startScheduler, type Store } from "@taskflow/runtime/api";

/** Where every copy of the OpenTelemetry API keeps what an SDK has registered. */
const OPENTELEMETRY = Symbol.for("opentelemetry.js.api.1");

/** Runs `work` with a scheduler, and then lets that deliver its callbacks and stop. After a throw it stops at once. */
export async function withScheduler<T>(
  store: Store,
  options: SchedulerOptions,
  work: (scheduler: Scheduler) => Promise<T>,
): Promise<T> {
  const isTraced = options.kind === "run" && OPENTELEMETRY in globalThis;
  const tracing = isTraced ? await import("@taskflow/server/monitoring/tracing") : undefined;
  const scheduler = await startScheduler(store, options);
  const endSpans = tracing?.traceRuns(scheduler);
  try {
    const result = await work(scheduler);
    await scheduler.stop({ drain: true });
    return result;
  } finally {
    await scheduler.stop({ drain: false });
    endSpans?.();
  }
}
