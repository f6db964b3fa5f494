import { setTimeout as sleep } from "node:timers/promises";
import { applyStorage, type Store } from "@taskflow/runtime/api";
import { messageOf } from "@taskflow/sdk/errors";
import type { Logger } from "pino";

const PAUSE = 5000;

/** Moves logs and blobs to the config's `storage`, until `signal` aborts. Never rejects. */
export async function keepApplyingStorage(store: Store, log: Logger, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await applyStorage(store, signal).catch((error: unknown) =>
      log.error({ error: messageOf(error) }, "storage failed"),
    );
    await sleep(PAUSE, undefined, { signal }).catch(() => {});
  }
}
