import { expect, it } from "vitest";
import { dagOf, node } from "./support/manifests.js";
import { Stage } from "./support/stage.js";

const DAY = 86_400_000;

async function waiting(options: object) {
  const stage = await Stage.open([
    dagOf("raw", [node("load")], { schedule: { cron: "0 0 * * *" } }),
    dagOf("report", [node("wait", { kind: "waitFor", dagId: "raw", ...options })]),
  ]);
  const { scheduler } = await stage.start();
  const trigger = async (dagId: string, logicalDate: number) => (await scheduler.trigger({ dagId, logicalDate })).runId;
  return { stage, trigger };
}

it("fails at once for a date that has no tick and no run", async () => {
  const { stage, trigger } = await waiting({});
  const early = await trigger("report", DAY + 1000);
  expect(await stage.ended(early)).toBe("failed");
  expect((await stage.instances(early))[0]!.error).toContain("The last tick before it is 1970-01-02T00:00:00.000Z.");

  (await stage.attempt(await trigger("raw", DAY + 1000), "load")).end({ type: "success" });
  expect(await stage.ended(await trigger("report", DAY + 1000))).toBe("success");
});

it.each([{}, { task: "load" }])("fails with the other run under failWithIt, given %j", async (options) => {
  const { stage, trigger } = await waiting({ ...options, failWithIt: true });
  const [report, raw] = [await trigger("report", DAY), await trigger("raw", DAY)];
  (await stage.attempt(raw, "load")).end({ type: "failed", error: { name: "Error", message: "" } });
  expect(await stage.ended(report)).toBe("failed");
  expect((await stage.instances(report))[0]!.error).toContain(`${raw} of \\"raw\\" ended as failed`);
});
