import fs from "node:fs";
import { decode, encode } from "@taskflow/sdk/codec";
import { describe, expect, test } from "vitest";
import { readLog } from "../../logs/read.js";
import { runLog } from "../../logs/types.js";
import { RUN } from "./fixtures/harness.js";
import { setUp } from "./fixtures/setup.js";
import { launch } from "./launch.js";
import type { StoredEvent } from "../types.js";

const LOG = { runId: "r1", taskId: "notified", mapIndex: [], attempt: 1 };

/** A failure of `notified`, whose three receivers do what `actions` says. */
function failure(eventId: string, actions: string[], done: number[] = []) {
  const error = { name: "Error", message: "broke" };
  const rest = { dagId: "Tasks", state: "failed", error, logicalDate: 0, logUrl: "" } as const;
  const event: StoredEvent = { ...LOG, ...rest, eventId, type: "onFailure", params: encode({ actions }) };
  return { to: "callback" as const, event, done };
}

const callsOf = (file: string, eventId: string) =>
  fs
    .readFileSync(file, "utf8")
    .split("\n")
    .filter((line) => line.startsWith(`${eventId}:`));

describe("parseParams", () => {
  test("applies defaults and refinements, for many runs at once, in the process that then runs tasks", async () => {
    const spare = launch(process.cwd());
    const { runner, run } = setUp({ spare });
    const parse = async (params: unknown) =>
      (await runner.call("b1", "parseParams", { dagId: "Tasks", params: [encode(params)] }))[0]!;
    const parsed = await Promise.all(Array.from({ length: 1000 }, (_, n) => parse(n === 0 ? {} : { n })));
    expect(parsed.slice(0, 3).map((each) => "params" in each && decode(each.params))).toEqual([
      { n: 1 },
      { n: 1 },
      { n: 2 },
    ]);
    expect(parsed[13]).toEqual({ issues: [{ field: "params.n", message: "is unlucky" }] });
    expect((await run(["pid"])).value).toBe(spare.child.pid);
  });
});

describe("instancePolicy", () => {
  test("gives each attempt its own settings or error", async () => {
    const config = `{ policies: { taskInstance(instance) {
      if (instance.attempt === 1) Object.assign(instance, { pool: "slow", timeout: "2s" });
      if (instance.attempt === 2) throw new Error("refused");
      if (instance.attempt === 3) instance.poolSlots = 0;
    } } }`;
    const attempts = [1, 2, 3].map((attempt) => ({ taskId: "pid", mapIndex: [], attempt }));
    expect(await setUp({}, config).runner.call("b1", "instancePolicy", { run: RUN, attempts })).toMatchObject([
      { settings: { pool: "slow", timeout: 2000, poolSlots: 1, queue: "default", priority: 0 } },
      { error: { message: "refused" } },
      { error: { message: expect.stringContaining("set poolSlots to 0") } },
    ]);
  });
});

describe("deliver", () => {
  test("calls the receivers that are not done, with the log's tail, and logs their output", async () => {
    const { runner, logs, file } = setUp();
    await logs.append(LOG, Buffer.from("last line\n"));
    expect(await runner.call("b1", "deliver", failure("e", ["print", "print"], [0]))).toEqual({ done: [0, 1, 2] });
    expect(callsOf(file("calls"), "e")).toEqual(["e:1", "e:2"]);
    expect((await readLog(logs, LOG)).text).toBe("last line\nheard onFailure of notified: last line\n\n");
  });

  test.each([
    ["throw", "receiver broke"],
    ["reject", "floating (an unhandled rejection)"],
    ["exit", "process.exit(4) was called"],
    ["kill", "killed with SIGKILL"],
    ["hang", "The callback onFailure timed out after 2 s."],
    ["spin", "The callback onFailure timed out after 2 s."],
  ])("goes on after a receiver that does %s, and so do other deliveries", async (action, message) => {
    const { runner, logs, file, run } = setUp({ callTimeout: 2000 });
    await run(["pid"]);
    const requests = [failure("before", []), failure("faulty", ["", action]), failure("after", [])];
    const [before, faulty, after] = await Promise.all(requests.map((each) => runner.call("b1", "deliver", each)));
    expect([before, after]).toEqual([{ done: [0, 1, 2] }, { done: [0, 1, 2] }]);
    expect(faulty).toMatchObject({ done: [0, 2], error: { message: expect.stringContaining(message) } });
    expect((await readLog(logs, LOG)).text).toContain(message);
    expect(callsOf(file("calls"), "before")).toEqual(["before:0", "before:1", "before:2"]);
    expect(callsOf(file("calls"), "after")).toEqual(["after:0", "after:1", "after:2"]);
    expect(callsOf(file("calls"), "faulty").filter((call) => call !== "faulty:1")).toEqual(["faulty:0", "faulty:2"]);
  });

  test("repeats a delivery that was waiting when another took the process down", async () => {
    const { runner, touch } = setUp();
    const waiting = runner.call("b1", "deliver", failure("waiting", ["wait"]));
    expect((await runner.call("b1", "deliver", failure("faulty", ["kill"]))).done).toEqual([1, 2]);
    touch("go");
    expect(await waiting).toEqual({ done: [0, 1, 2] });
  });

  test("holds no task up", async () => {
    const { runner, run, touch } = setUp({ parallelism: 1 });
    const waiting = runner.call("b1", "deliver", failure("waiting", ["wait"]));
    expect((await run(["echo", 1])).value).toBe(1);
    touch("go");
    await waiting;
  });

  test("calls the listeners that have the method, and logs a run's events with the run", async () => {
    const config = `{ listeners: [{}, { name: "audit", onRunSuccess(event) { console.log(this.name, event.state); } }] }`;
    const { runner, logs } = setUp({}, config);
    const event: StoredEvent = { ...RUN, eventId: "e", type: "onRunSuccess", state: "success", logUrl: "" };
    expect(await runner.call("b1", "deliver", { to: "listener", event, done: [] })).toEqual({ done: [1] });
    expect((await readLog(logs, runLog("r1"))).text).toBe("audit success\n");
  });
});
