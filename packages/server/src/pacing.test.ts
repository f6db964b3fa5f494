import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { createPacing } from "./pacing.js";

it("rests after a costly read, failed or not, and holds back no other subject", async () => {
  const paced = createPacing(() => true);
  await expect(paced("large", () => sleep(25).then(() => Promise.reject(new Error("lost"))))).rejects.toThrow("lost");
  const order: string[] = [];
  const read = (subject: string) => paced(subject, async () => order.push(subject));
  await Promise.all([read("large"), sleep(1).then(() => read("small"))]);
  expect(order).toEqual(["small", "large"]);
});
