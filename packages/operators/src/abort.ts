import { findScope } from "@taskflow/sdk/scope";

/** Aborts when the running task times out or is cancelled, or when one of `others` does. */
export function abortSignal(...others: (AbortSignal | undefined)[]): AbortSignal {
  const signals = [findScope()?.context?.signal, ...others].filter((signal) => signal !== undefined);
  return AbortSignal.any(signals);
}
