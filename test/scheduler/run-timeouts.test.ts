/** What a repair does to a run's timeout. */
import { expect, it } from "vitest";
import { node } from "./support/manifests.js";
import { clear, mark, start } from "./support/repairs.js";

const tasks = [
  node("up", { role: "setup" }),
  node("work", { upstream: ["up"] }),
  node("later", { upstream: ["work"] }),
  node("down", { role: "teardown", upstream: ["up", "later"] }),
];

/** A run with a timeout of a second, in which the tasks of `hanging` do not end. */
async function stuck(...hanging: string[]) {
  const run = await start(tasks, [], { timeout: 1000 });
  await run.ended();
  run.hanging.push(...hanging);
  await run.send(clear("work", { downstream: true }));
  await run.stage.attempt(run.runId, "work");
  const { stage, runId } = run;
  const obey = async () =>
    (await stage.until(() => stage.running.find(({ aborted }) => aborted))).end({ type: "aborted" });
  const timeOut = () => (stage.clock.advanceTo(stage.clock.now() + 1000), obey());
  return { ...run, row: () => stage.run(runId), obey, timeOut };
}

it("starts afresh if it has passed in a run that has not ended", async () => {
  const run = await stuck("work", "down");
  const { deadline } = await run.row();
  await run.timeOut();
  await run.stage.attempt(run.runId, "down");
  run.hanging.length = 0;
  await Promise.all([run.send({ type: "resume" }), run.obey()]);
  expect((await run.row()).deadline).not.toBe(deadline);
  expect(await run.ended()).toBe("success");
});

it.each([5000, undefined])("becomes %s when the run moves to a build that says so", async (timeout) => {
  const run = await stuck("work");
  const { deadline } = await run.row();
  run.deploy(tasks, timeout === undefined ? {} : { timeout });
  await Promise.all([run.send(clear("work")), run.obey()]);
  expect((await run.row()).deadline).toBe(timeout === undefined ? null : deadline! + 4000);
});

it("still fails the run while a task that it cancelled is left", async () => {
  const run = await stuck("work");
  await run.timeOut();
  await run.ended();
  await run.send(mark("work"));
  expect([await run.ended(), (await run.row()).error]).toEqual(["failed", expect.stringContaining("RunTimeout")]);
  await run.send(mark("later"));
  expect(await run.ended()).toBe("success");
});
