import type { ServerEvent } from "@taskflow/server/api/types";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import type { Project } from "../support/project.js";
import { type Serve, startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

let project: Project;
let server: Serve;
beforeAll(async () => {
  project = serviceProject("basics");
  server = await startServe(project);
});

/** Subscribes, and gives a function that reads up to the first event that `isLast` accepts. */
async function listen(filter: { dagId?: string; runId?: string } = {}) {
  const stream = server.stream("events", filter);
  onTestFinished(() => stream.return(undefined).then(() => {}));
  expect((await stream.next()).value).toEqual({ type: "ready" });
  return async (isLast: (event: ServerEvent) => boolean) => {
    const events: ServerEvent[] = [];
    do events.push((await stream.next()).value);
    while (!isLast(events.at(-1)!));
    return events;
  };
}

const succeeded = (event: ServerEvent) => event.type === "run" && event.state === "success";

it("sends the states of a run and its tasks in order, for the DAG asked for", async () => {
  const until = await listen({ dagId: "rich" });
  await server.ended(await server.trigger("chatty"));
  const runId = await server.trigger("rich");

  const events = (await until(succeeded)).filter((event) => "runId" in event);
  expect(events.filter((event) => event.runId !== runId || event.dagId !== "rich")).toEqual([]);
  const steps = new Set(events.map((event) => `${event.type} ${event.state}`));
  steps.delete("task queued");
  expect([...steps]).toEqual(["run running", "task running", "task success", "run success"]);
});

it("sends the runs of another process", async () => {
  const until = await listen({ dagId: "greet" });
  const { runId } = await project.json("run", "greet", "--param", "user=kk");
  expect((await until(succeeded)).at(-1)).toMatchObject({ runId });
});

it("tells of a change made through the API", async () => {
  const until = await listen();
  await server.call("setPool", { name: "other", slots: 1 });
  expect((await until(({ type }) => type === "changed")).at(-1)).toEqual({ type: "changed", action: "setPool" });
});

it("follows a log from before its attempt starts until it has ended", async () => {
  const runId = await server.trigger("held");
  await server.reaches(runId, "hold", "running");
  const read = async (map: string) => {
    let text = "";
    for await (const range of server.stream("followLog", { runId, taskId: "hold", map })) {
      text += range.live ? range.text : "(end)";
      if (text.includes("before")) project.write({ [`open-${runId}`]: "" });
    }
    return text;
  };
  expect(await Promise.all([read("2"), read("0")])).toEqual(Array(2).fill("before\nafter\n(end)"));
});
