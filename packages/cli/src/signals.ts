import { print } from "./output.js";

const STOP_SIGNALS: NodeJS.Signals[] = ["SIGINT", "SIGTERM"];
/** Under npm one key press arrives twice: from the terminal, and passed on by npm. */
const SAME_PRESS_MS = 200;

/** Calls `first` on the first of these signals and `second` on the next. Returns a function that stops listening. */
function onSignals(signals: NodeJS.Signals[], first: () => void, second: () => void): () => void {
  let lastAt: number | undefined;
  const listener = (): void => {
    if (lastAt === undefined) {
      lastAt = Date.now();
      first();
    } else if (!process.stdin.isTTY || Date.now() - lastAt > SAME_PRESS_MS) {
      lastAt = Date.now();
      second();
    }
  };
  for (const signal of signals) process.on(signal, listener);
  return () => {
    for (const signal of signals) process.off(signal, listener);
  };
}

interface Stoppable {
  stop(options: { drain: boolean }): unknown;
  stopped: Promise<unknown>;
}

/** Resolves once the service has stopped. A first signal drains it; a second stops it at once. */
export async function untilStopped(service: Stoppable): Promise<void> {
  const stop = (drain: boolean): void => {
    print(drain ? "Stopping once the running tasks have ended. A second signal stops at once." : "Stopping at once.");
    service.stop({ drain });
  };
  const stopListening = onSignals(
    STOP_SIGNALS,
    () => stop(true),
    () => stop(false),
  );
  await service.stopped.finally(stopListening);
}

/**
 * For a command that executes runs: a first signal, or the terminal closing, cancels them; a second stops the scheduler
 * at once; a third ends the process. Returns a function that stops listening.
 */
export function cancelOnSignal(
  scheduler: Pick<Stoppable, "stop">,
  say: (line: string) => void,
  cancel: () => void,
): () => void {
  const stopListening = onSignals(
    [...STOP_SIGNALS, "SIGHUP"],
    () => {
      say("Cancelling. Teardowns still run; press Ctrl-C again to stop at once.");
      cancel();
    },
    () => {
      // Without a listener, npm's copy of this press would end the process before the stop is recorded.
      setTimeout(stopListening, SAME_PRESS_MS).unref();
      scheduler.stop({ drain: false });
    },
  );
  return stopListening;
}
