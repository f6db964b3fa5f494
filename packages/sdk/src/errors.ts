/** An error as data, which crosses processes and is stored. */
export interface ErrorInfo {
  name: string;
  message: string;
  /** Points into the user's TypeScript, and includes the causes. */
  stack?: string;
}

/** `invalid`: the caller's input is wrong (exit 2, HTTP 400). `not_found`: exit 2, 404. `conflict`: 1, 409. `forbidden`: 1, 403. `failed`: 1, 500. */
export type ErrorKind = "invalid" | "not_found" | "conflict" | "forbidden" | "failed";

/** One wrong field of an input. */
export interface FieldIssue {
  /** Dotted, such as `params.limits.max`. */
  field: string;
  message: string;
}

const BRAND = Symbol.for("taskflow.error");

/** An expected failure, shown without a stack. Its message names the cause and the next step. */
export class TaskflowError extends Error {
  override readonly name: string = "TaskflowError";
  readonly [BRAND] = true;

  constructor(
    readonly kind: ErrorKind,
    message: string,
    readonly issues: readonly FieldIssue[] = [],
  ) {
    super(message);
  }
}

/** The error for an input with one wrong field. */
export function invalidField(field: string, message: string): TaskflowError {
  return new TaskflowError("invalid", message, [{ field, message }]);
}

/** Recognises a `TaskflowError`, also one from another copy of the package. */
export function isTaskflowError(error: unknown): error is TaskflowError {
  return typeof error === "object" && error !== null && BRAND in error;
}

/** The message of anything thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The name and message of anything thrown. */
export function errorInfo(error: unknown): ErrorInfo {
  return { name: error instanceof Error ? error.name : "Error", message: messageOf(error) };
}

/** Why a connection failed. A host with several addresses gives an `AggregateError`, which has no message itself. */
export function connectionFailure(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}
