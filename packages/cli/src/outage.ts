import { setTimeout as sleep } from "node:timers/promises";
import { isOutage, type Store } from "@taskflow/runtime/api";

const RETRY_MS = 250;

/** Does `step`, and repeats it while PostgreSQL is away. Rejects if `signal` aborts meanwhile. */
export async function throughOutage<T>({ db }: Store, step: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (; ; await sleep(RETRY_MS, null, { signal })) {
    try {
      return await step();
    } catch (error) {
      if (db.dialect.name !== "postgres" || !isOutage(error)) throw error;
    }
  }
}
