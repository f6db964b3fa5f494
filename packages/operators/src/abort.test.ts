import { setImmediate } from "node:timers/promises";
import { expect, it } from "vitest";
import { collectGarbage } from "../../../test/support/garbage.js";
import { abortSignal } from "./abort.js";

it("keeps a timeout that nothing else refers to", async () => {
  const signal = abortSignal(AbortSignal.timeout(100));
  await setImmediate();
  collectGarbage();
  await expect.poll(() => signal.aborted).toBe(true);
});
