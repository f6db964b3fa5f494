const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** Under npm one key press arrives twice: from the terminal, and passed on by npm. */
const SAME_PRESS_MS = 200;

/** Calls `cancel` on the first Ctrl-C or SIGTERM and `stop` on the second. Returns a function that stops listening. */
export function onInterrupt(cancel: () => void, stop: () => void): () => void {
  let firstAt: number | undefined;
  const listener = (): void => {
    if (firstAt === undefined) {
      firstAt = Date.now();
      cancel();
    } else if (!process.stdin.isTTY || Date.now() - firstAt > SAME_PRESS_MS) {
      remove();
      stop();
    }
  };
  const remove = (): void => {
    for (const signal of SIGNALS) process.off(signal, listener);
  };
  for (const signal of SIGNALS) process.on(signal, listener);
  return remove;
}

export const CANCELLING = "Cancelling. Teardowns still run; press Ctrl-C again to stop at once.";
