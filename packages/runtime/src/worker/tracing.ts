import { context, type SpanContext, trace } from "@opentelemetry/api";
import { setTimeout as sleep } from "node:timers/promises";

/** How long a collector that is away may hold up an attempt's end, in milliseconds. */
const LONGEST_FLUSH = 1000;

/** Calls a task's method below its attempt's span, and then exports its spans, since the process may be killed when idle. */
export async function inSpan(span: SpanContext, call: () => unknown): Promise<unknown> {
  try {
    return await context.with(trace.setSpanContext(context.active(), { ...span, isRemote: true }), call);
  } finally {
    const proxy = trace.getTracerProvider() as { getDelegate?(): { forceFlush?(): Promise<void> } };
    const flushed = proxy.getDelegate?.().forceFlush?.();
    if (flushed) await Promise.race([flushed.catch(() => {}), sleep(LONGEST_FLUSH, undefined, { ref: false })]);
  }
}
