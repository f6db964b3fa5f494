import { setTimeout as sleep } from "node:timers/promises";
import { applyRetention, type Store } from "@taskflow/runtime/api";
import type { Logger } from "pino";

const SHORTEST_PAUSE = 1000;
const LONGEST_PAUSE = 600_000;
/** How often to look whether a new build has turned retention on. */
const PAUSE_WHILE_OFF = 10_000;

/** Applies the config's `retention` ten times within its length, until `signal` aborts. Never rejects. */
export async function keepApplyingRetention(store: Store, log: Logger, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    let pause = PAUSE_WHILE_OFF;
    try {
      const retention = (await store.builds.current())?.config.retention;
      if (retention !== undefined) pause = Math.min(LONGEST_PAUSE, Math.max(SHORTEST_PAUSE, retention / 10));
      const removed = await applyRetention(store, { signal });
      if (removed.runs + removed.builds > 0) log.info(removed, "retention applied");
    } catch (error) {
      log.error({ err: error }, "retention failed");
    }
    await sleep(pause, undefined, { signal }).catch(() => {});
  }
}
