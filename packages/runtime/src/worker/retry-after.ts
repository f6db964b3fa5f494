/** The pause after a 429 that names none, in milliseconds. */
const DEFAULT_PAUSE = 1000;

/**
 * How long the response behind an error asks its client to wait, in milliseconds. It reads the `status` and `headers`
 * that an `HttpError` has. `Retry-After` holds seconds or a date (RFC 9110, 10.2.3).
 */
export function retryAfterOf(thrown: unknown, now: number): number | undefined {
  const { status, headers } = Object(thrown) as { status?: unknown; headers?: Record<string, unknown> };
  const header = headers?.["retry-after"];
  const text = typeof header === "string" ? header.trim() : "";
  const wait = /^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - now;
  if (wait > 0) return wait;
  return status === 429 ? DEFAULT_PAUSE : undefined;
}
