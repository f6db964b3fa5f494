import fs from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { setUp } from "./fixtures/setup.js";
import { Journal } from "./journal.js";
import { WorkerProcess } from "./worker-process.js";

describe("an attempt", () => {
  test("gets a new instance of its class, in a process that keeps module state", async () => {
    const { run } = setUp();
    expect((await run(["counts"])).value).toEqual([1, 1]);
    expect((await run(["counts"])).value).toEqual([1, 2]);
  });

  test("knows its run", async () => {
    expect((await setUp().run(["describe"])).value).toEqual({
      dagId: "Tasks",
      runId: "r1",
      taskId: "describe",
      mapIndex: [0],
      attempt: 1,
      params: { n: 1 },
      logicalDate: new Date(2000),
      dataInterval: { start: new Date(1000), end: new Date(2000) },
      isLatest: true,
    });
  });

  test("can skip, fail for good or wait", async () => {
    const results = await setUp().runBatch([["skips"], ["fails"], ["senses"]]);
    expect(results).toMatchObject([
      { outcome: { type: "skipped", message: "nothing new" } },
      { outcome: { type: "failed", final: true, error: { message: "bad credentials" } } },
      { outcome: { type: "not_yet", every: 2000, timeout: 60_000 } },
    ]);
  });

  test("fails with a stack of the user's frames only, and its causes, which is logged too", async () => {
    const { run } = setUp();
    const { error, log } = await run(["throws"]);
    const frame = String.raw`\n +at \S*throws \(\S*tasks\.ts:\d+:\d+\)`;
    expect(error).toMatchObject({ name: "TypeError", message: "outer" });
    expect(error.stack).toMatch(new RegExp(`^TypeError: outer${frame}\nCaused by: Error: inner${frame}$`));
    const line = Number(/tasks\.ts:(\d+)/.exec(error.stack)![1]);
    const source = fs.readFileSync(new URL("fixtures/tasks.ts", import.meta.url), "utf8");
    expect(source.split("\n")[line - 1]).toContain("throw new TypeError");
    expect(await log()).toBe(`${error.stack}\n`);
    const { stack } = (await run(["disposes"])).error;
    expect(stack).toMatch(/^SuppressedError[^]*Caused by: Error: not written[^]*Caused by: Error: not closed/);
    expect(stack).not.toContain("/bundle/");
  });

  test("has the same stack under --enable-source-maps", async () => {
    const { error } = await setUp().run(["throws"]);
    vi.stubEnv("NODE_OPTIONS", "--enable-source-maps");
    onTestFinished(() => void vi.unstubAllEnvs());
    expect((await setUp().run(["throws"])).error.stack).toBe(error.stack);
  });

  test("shows a thrown value that is no Error", async () => {
    const results = await setUp().runBatch([
      ["throwsValue", "boom"],
      ["throwsValue", { code: 7 }],
      ["throwsValue", undefined],
    ]);
    expect(results.map(({ error }) => error.message.split("thrown: ")[1])).toEqual([
      "boom",
      "{ code: 7 }",
      "undefined",
    ]);
  });

  test("runs onExecute first, and its failure changes no state", async () => {
    const { outcome, notes, log } = await setUp().run(["hooked"]);
    expect(outcome.type).toBe("success");
    expect(notes?.callbackError?.message).toBe("hook broke");
    expect(await log()).toMatch(/^onExecute failed: Error: hook broke\n.*onExecute 1\nmethod\n$/s);
  });

  test("shows its notes while it runs", async () => {
    const { acquire, start, touch } = setUp();
    const { result, noted } = start(await acquire(), [["notes"]]);
    const notes = { label: "first file", links: [{ title: "Report", url: "https://example.com/r" }] };
    await expect.poll(() => noted.at(-1)).toEqual(notes);
    touch("go");
    expect((await result).notes).toEqual(notes);
  });

  test("keeps the notes that it made just before its process died", async () => {
    const { run } = setUp();
    await run(["pid"]);
    expect(await run(["notesAndDies"])).toMatchObject({
      error: { name: "ProcessKilled" },
      notes: { label: "last file" },
    });
  });

  test("of a branch stores a list of ids, and of a short-circuit whether it stops", async () => {
    const choices = ["gate", null, "gait", 3].map((choice): [string, unknown] => ["branch", choice]);
    const [one, none, wrong, number, stop, go] = await setUp().runBatch([...choices, ["gate", 0], ["gate", "yes"]]);
    expect([one!.value, none!.value]).toEqual([["gate"], []]);
    expect(wrong!.error.message).toContain('Did you mean "gate"?');
    expect(number!.error.message).toContain("but got 3");
    expect([stop!.outcome, go!.outcome]).toEqual([
      { type: "success", value: "[0]", stops: true },
      { type: "success", value: '["yes"]' },
    ]);
  });
});

describe("XCom", () => {
  test("keeps rich types, and names the field that cannot cross", async () => {
    const value = { at: new Date(1), ids: new Set([1n]), bytes: Buffer.from("é") };
    const [echo, bad, unpushed] = await setUp().runBatch([["echo", value], ["returnsFunction"], ["unpushed"]]);
    expect(echo!.value).toEqual(value);
    expect(bad!.error.message).toContain("result.rows[0].save is a function");
    expect(unpushed!.outcome).toEqual({ type: "success" });
  });

  test("pushes and pulls, large values too", async () => {
    const { run, xcoms } = setUp();
    expect((await run(["pushes"])).value).toEqual([new Date(5), 100_000, undefined]);
    expect(xcoms.get("large")).toMatch(/^@blob:/);
  });

  test("passes a large result by its handle, and says so when its blob is gone", async () => {
    const { run, blobs } = setUp();
    const { value: handle } = await run(["big", 1_000_000]);
    expect(handle).toMatch(/^@blob:2000004:/);
    expect((await run({ task: "length", inputs: [handle] })).value).toBe(1_000_000);
    await blobs.removeRun("r1");
    expect((await run({ task: "length", inputs: [handle] })).error.message).toContain("is missing");
  });

  test("gives each reader of a large result a copy of its own", async () => {
    const { run, runBatch } = setUp();
    const { value: handle } = await run(["table", 2000]);
    const readers = await runBatch(Array.from({ length: 4 }, () => ({ task: "marks", inputs: [handle] })));
    expect(readers.map(({ value }) => value)).toEqual(Array.from({ length: 4 }, () => [1, 2]));
  });

  test("reaches a blob store that is not on this machine through the supervisor", async () => {
    const kept: string[] = [];
    const blobs = {
      write: async (_runId: string, encoded: string) => `@blob:0:${kept.push(encoded) - 1}`,
      read: async (handle: string) => kept[Number(handle.split(":")[2])]!,
      head: vi.fn(),
      remove: vi.fn(),
      removeRun: vi.fn(),
    };
    const { run } = setUp({ blobs });
    expect((await run(["big", 500_000])).value).toBe("@blob:0:0");
    expect((await run({ task: "length", inputs: ["@blob:0:0"] })).value).toBe(500_000);
  });

  test("keeps a result and a log that meet a full disk, even past the task's timeout", async () => {
    const { run, blobs, logs } = setUp();
    await run(["pid"]);
    const full = Object.assign(new Error("No space"), { code: "ENOSPC" });
    // The task's process cannot write there, and so asks its supervisor.
    fs.writeFileSync(blobs.folder, "");
    vi.spyOn(blobs, "write")
      .mockRejectedValueOnce(full)
      .mockRejectedValueOnce(full)
      .mockRejectedValueOnce(full)
      .mockResolvedValue("@blob:0:0");
    expect((await run({ task: "big", args: [100_000], timeout: 600 })).value).toBe("@blob:0:0");
    vi.spyOn(logs, "append").mockRejectedValueOnce(full);
    expect(await (await run(["throws"])).log()).toContain("outer");
  });

  test("fails the producer if the blob cannot be written", async () => {
    const { run, blobs } = setUp();
    await run(["pid"]);
    fs.writeFileSync(blobs.folder, "");
    expect((await run(["big", 100_000])).error.message).toMatch(/^Could not write a value of 200004 bytes to /);
  });

  test("gives every result to an xcomBackend", async () => {
    const config = `{ xcomBackend: {
      write: (value, { taskId, key }) => JSON.stringify([taskId, key, value]),
      read: (handle) => JSON.parse(handle)[2],
      delete(handle) { throw new Error("cannot delete " + handle); },
    } }`;
    const { run, runner } = setUp({}, config);
    const { value: handle } = await run(["echo", "abc"]);
    expect(handle).toBe('@xcom:["echo","return_value","abc"]');
    expect((await run({ task: "length", inputs: [handle] })).value).toBe('@xcom:["length","return_value",3]');
    expect((await run(["branch", "gate"])).value).toEqual(["gate"]);
    expect(await runner.call("b1", "readValue", { handle })).toBe('["abc"]');
    await expect(runner.call("b1", "deleteValues", { handles: [handle] })).rejects.toThrow("cannot delete");
  });
});

describe("output", () => {
  test("is masked for a backend's secret that another machine has put in a value since the process began", async () => {
    const { run, secrets } = setUp({ blobs: {} as never }, "{ secretsBackend: {} }");
    const { value: pid } = await run(["pid"]);
    secrets.push("from-a-vault");
    expect(await (await run(["prints", "console", "from-a-vault"])).log()).toBe("***\n");
    expect((await run(["pid"])).value).toBe(pid);
  });

  test("is masked for the store's secrets once a Variable is read, which asks for them only if they have changed", async () => {
    const { run, host, secrets } = setUp();
    await run(["readsToken"]);
    const asking = vi.spyOn(host, "knownSecrets");
    await run(["readsToken"]);
    expect(asking).not.toHaveBeenCalled();
    secrets.push("set-elsewhere");
    await run(["readsToken"]);
    expect(await (await run(["prints", "console", "set-elsewhere"])).log()).toBe("***\n");
  });

  test("goes to the log of the attempt that made it, within a batch, however it was printed", async () => {
    const { run, runBatch, logs } = setUp();
    await run(["pid"]);
    const ways = ["console", "silent", "descriptor", "descriptor", "child", "silent", "pipeline", "console"];
    const results = await runBatch(ways.map((how, index) => ["prints", how, `text-${index}`]));
    const expected = ways.map((how, index) => (how === "silent" ? "" : `text-${index}\n`));
    expect(await Promise.all(results.map(({ log }) => log()))).toEqual(expected);
    expect(await logs.list("r1", "prints")).toHaveLength(6);
  });

  test("is copied to the journal and counts for its size, but stays off the channel", async () => {
    const { run } = setUp();
    const grew = vi.spyOn(Journal.prototype, "grew");
    const received = vi.spyOn(WorkerProcess.prototype as unknown as { receive(message: unknown): void }, "receive");
    onTestFinished(() => [grew, received].forEach((spy) => spy.mockRestore()));
    const text = "x".repeat(4000);
    for (const isolation of ["process", "shared"] as const) await run(["prints", "console", text], isolation);
    await expect.poll(() => grew.mock.calls.reduce((sum, [bytes]) => sum + bytes, 0)).toBeGreaterThan(2 * text.length);
    expect(JSON.stringify(received.mock.calls)).not.toContain(text);
  });

  test("past the limit keeps its start and its end", async () => {
    const { outcome, log } = await setUp({ logLimit: 1 << 20 }).run(["floods", 5000]);
    const text = await log();
    expect(outcome.type).toBe("success");
    expect(text).toMatch(
      /^line 0 .*\[The output passed the log limit of 1 MiB\.]\n\[\d+ bytes were dropped.*line 4999 x+\n$/s,
    );
    expect(text.length).toBeLessThan((2 << 20) + 200);
  });

  test("is masked in other processes than the one that read the secret", async () => {
    const { run } = setUp();
    await run(["pid"], "process", "earlier");
    const { value: token } = await run(["readsToken"]);
    for (const build of ["earlier", "later"]) {
      expect(await (await run(["prints", "console", token], "process", build)).log()).toBe("***\n");
    }
  });

  test("is masked, also letter by letter and from a child, and so are errors, notes and the journal", async () => {
    vi.stubEnv("TASKFLOW_VAR_SECRET_FROM_ENV", "env-secret");
    const { run, root } = setUp();
    const { error, notes, log } = await run(["leaks"]).finally(vi.unstubAllEnvs);
    expect(await log()).toMatch(/^\*\*\* \*\*\* \*\*\*\nError: refused \*\*\*\n/);
    expect([error.message, notes?.label]).toEqual(["refused ***", "***"]);
    const files = fs.readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const stored = files.map((entry) => fs.readFileSync(`${entry.parentPath}/${entry.name}`, "utf8")).join();
    expect(stored).not.toMatch(/tok-12345|p@ssword|env-secret/);
  });
});
