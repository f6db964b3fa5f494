import { setMaxListeners } from "node:events";
import { findScope } from "@taskflow/sdk/scope";

const sources = new WeakMap<AbortSignal, AbortSignal[]>();

/** `AbortSignal.any`, which in Node 20 lets the garbage collector take an `AbortSignal.timeout` before it fires. */
export function anySignal(...given: (AbortSignal | undefined)[]): AbortSignal {
  const signals = given.filter((signal) => signal !== undefined);
  const joined = AbortSignal.any(signals);
  sources.set(joined, signals);
  return joined;
}

/** Aborts when the running task times out or is cancelled, or when `other` does. */
export function abortSignal(other?: AbortSignal): AbortSignal {
  const own = findScope()?.context?.signal;
  if (!own || other) return anySignal(own, other);
  // A task may run any number of operators at once, and each listens.
  setMaxListeners(0, own);
  return own;
}

/** Settles as `work` does, or throws the signal's reason as soon as it aborts. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason as Error);
    if (signal.aborted) onAbort();
    signal.addEventListener("abort", onAbort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", onAbort));
  });
}
