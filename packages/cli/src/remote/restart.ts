import { setTimeout as sleep } from "node:timers/promises";
import { isTaskflowError } from "@taskflow/sdk/errors";

const MOST_RETRIES = 60;

/** Does `step`, and repeats it through a restart of the server of up to a minute. */
export async function throughRestart<T>(step: () => Promise<T>): Promise<T> {
  for (let retries = 0; ; retries++) {
    try {
      return await step();
    } catch (error) {
      if (!isTaskflowError(error) || error.kind !== "failed" || retries === MOST_RETRIES) throw error;
      await sleep(1000);
    }
  }
}
