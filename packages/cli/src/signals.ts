import { print } from "./output.js";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

interface Service {
  stop(options: { drain: boolean }): unknown;
  stopped: Promise<unknown>;
}

/** Resolves once the service has stopped. A first signal drains it; a second stops it at once. */
export async function untilStopped(service: Service): Promise<void> {
  let drain = true;
  const stop = (): void => {
    print(drain ? "Stopping once the running tasks have ended. A second signal stops at once." : "Stopping at once.");
    service.stop({ drain });
    drain = false;
  };
  for (const signal of SIGNALS) process.on(signal, stop);
  try {
    await service.stopped;
  } finally {
    for (const signal of SIGNALS) process.off(signal, stop);
  }
}
