import { isOutage } from "@taskflow/runtime/api";
import { type FieldIssue, isTaskflowError } from "@taskflow/sdk/errors";
import type { ApiError } from "../api/shapes.js";

type Code = ApiError["error"]["code"];

const STATUS: Record<Code, number> = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  too_many: 429,
  failed: 500,
  unavailable: 503,
};

/** The answer to a call that is refused or has failed. */
export function refusal(code: Code, message: string, issues: readonly FieldIssue[] = []): Response {
  return Response.json({ error: { code, message, issues } } satisfies ApiError, {
    status: STATUS[code],
    headers: code === "unauthorized" ? { "www-authenticate": "Bearer" } : {},
  });
}

/** The answer to a thrown error. The text of an unexpected one stays in the server's log. */
export function errorResponse(error: unknown): Response {
  if (isTaskflowError(error)) return refusal(error.kind, error.message, error.issues);
  if (isOutage(error)) return refusal("unavailable", "The server's store is away or full. Try again once it is back.");
  return refusal("failed", "The server failed to answer. Its log says why.");
}
