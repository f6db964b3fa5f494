import { setMaxListeners } from "node:events";
import { findScope } from "@taskflow/sdk/scope";

/** Aborts when the running task times out or is cancelled, or when `other` does. */
export function abortSignal(other?: AbortSignal): AbortSignal {
  const own = findScope()?.context?.signal;
  if (!own || other) return AbortSignal.any([own, other].filter((signal) => signal !== undefined));
  // A task may run any number of operators at once, and each listens.
  setMaxListeners(0, own);
  return own;
}
