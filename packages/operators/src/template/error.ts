import { TaskflowError } from "@taskflow/sdk/errors";

/** A mistake in a template. */
export function templateError(message: string): TaskflowError {
  return new TaskflowError("invalid", `Template error: ${message}`);
}
