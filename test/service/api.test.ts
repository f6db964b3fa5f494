import { routes } from "@taskflow/server/api/routes";
import { beforeAll, expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import type { Project } from "../support/project.js";
import { type Serve, startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

describeOnBothDatabases("the REST API", (newStore) => {
  let project: Project;
  let server: Serve;
  beforeAll(async () => {
    project = serviceProject("basics", { env: await newStore() });
    server = await startServe(project);
    return () => server.stop("SIGKILL");
  });
  const finished = async (dagId: string, params?: unknown) => server.ended(await server.trigger(dagId, params));

  it("starts a run with 201, and gives it in the command line's shape", async () => {
    const body = JSON.stringify({ params: { user: "kk" } });
    const response = await server.request("/api/v1/dags/greet/runs", { method: "POST", body });
    expect(response.status).toBe(201);
    const run = await server.ended(((await response.json()) as { runId: string }).runId);

    expect(run).toMatchObject({
      dagId: "greet",
      state: "success",
      result: "kk0+kk1",
      params: { user: "kk", times: 2 },
    });
    expect(run.tasks).toEqual([
      { id: "list", mapIndex: [], state: "success", attempts: 1 },
      { id: "hello", mapIndex: [0], state: "success", attempts: 1 },
      { id: "hello", mapIndex: [1], state: "success", attempts: 1 },
      { id: "finish.join", mapIndex: [], state: "success", attempts: 1 },
      { id: "finish.done", mapIndex: [], state: "success", attempts: 0 },
    ]);
    expect(await project.json("runs", "show", run.runId)).toEqual(run);
  });

  it("makes one run of many requests with one idempotency key", async () => {
    const input = { dagId: "greet", params: { user: "a" }, idempotencyKey: "once" };
    const runs = await Promise.all(Array.from({ length: 10 }, () => server.call("triggerRun", input)));
    expect(new Set(runs.map(({ runId }) => runId)).size).toBe(1);
  });

  it.each([
    ['{ "params": { "user": "" } }', "params.user"],
    ['{ "params": { "user": "a", "times": "2" } }', "params.times"],
    ['{ "parms": {} }', "parms"],
    ['{ "idempotencyKey": 7 }', "idempotencyKey"],
    ['{ "idempotencyKey": "a\\u0000b" }', "idempotencyKey"],
    ['{ "logicalDate": "2026-02-30" }', "logicalDate"],
    ['{ "encodedParams": "nonsense" }', "encodedParams"],
    ["[]", "body"],
  ])("refuses the body %s, naming %s", async (body, field) => {
    const response = await server.request("/api/v1/dags/greet/runs", { method: "POST", body });
    expect(response.status).toBe(400);
    expect(await response.json()).toMatchObject({ error: { code: "invalid", issues: [{ field }] } });
  });

  it("says in plain words what is wrong with its own fields, and leaves a params schema its words", async () => {
    await expect(server.call("listRuns", { limit: 1e20 })).rejects.toMatchObject({
      message: "limit: This is too large. Enter at most 1,000.",
    });
    const body = '{ "value": "a", "description": 7, "expected": { "updatedat": null } }';
    const response = await server.request("/api/v1/variables/a", { method: "PUT", body });
    expect(await response.json()).toMatchObject({
      error: { message: 'description: Enter text.\nexpected.updatedat: Unknown field. Did you mean "updatedAt"?' },
    });
    await expect(server.trigger("greet", { user: 7 })).rejects.toThrow("expected string, received number");
  });

  it("names the nearest id for a wrong one", async () => {
    const { runId } = await finished("greet", { user: "a" });
    const near = (id: string) => ({ status: 404, message: expect.stringContaining(`"${id}"`) });
    await expect(server.trigger("gret")).rejects.toMatchObject(near("greet"));
    await expect(server.call("listRuns", { dagId: "gret" })).rejects.toMatchObject(near("greet"));
    await expect(server.call("getRun", { runId: runId.slice(0, -1) })).rejects.toMatchObject(near(runId));
    await expect(server.call("getInstance", { runId, taskId: "lst" })).rejects.toMatchObject(near("list"));
    await expect(server.call("getPool", { name: "narow" })).rejects.toMatchObject(near("narrow"));
    await expect(server.call("getXCom", { runId, taskId: "finish.join", key: "cont" })).rejects.toMatchObject(
      near("count"),
    );
    await expect(server.call("getInstance", { runId, taskId: "hello", map: "2" })).rejects.toThrow(
      "hello[0] to hello[1]",
    );
    await expect(server.call("listRuns", { cursor: "nonsense" })).rejects.toMatchObject({ status: 400 });
  });

  it("pages every list without a gap or a repeat", async () => {
    const { runId } = await finished("greet", { user: "a", times: 12 });
    const lists = [
      ["listRuns", {}],
      ["listDags", {}],
      ["getGrid", { dagId: "greet" }],
      ["listInstances", { runId, taskId: "hello" }],
      ["listXComs", { dagId: "greet" }],
      ["listAssetEvents", {}],
      ["listAudit", {}],
    ] as const;
    for (const [name, filter] of lists) {
      const whole = await server.call(name, { ...filter, limit: 100 });
      const items = [];
      for (let cursor: string | null | undefined; cursor !== null;) {
        const page: typeof whole = await server.call(name, { ...filter, limit: 2, cursor });
        items.push(...page.items);
        cursor = page.next;
      }
      expect(whole.items.length, name).toBeGreaterThan(2);
      expect(items, name).toEqual(whole.items);
    }
  });

  it("describes DAGs, their graphs and their code", async () => {
    expect((await server.call("listDags", { search: "HELLO" })).items).toMatchObject([
      { dagId: "greet", taskCount: 4 },
    ]);
    expect(await server.call("listTags", {})).toEqual({ items: ["demo"] });
    expect((await server.call("getDag", { dagId: "greet" })).params).toMatchObject({ required: ["user"] });
    const graph = await server.call("getGraph", { dagId: "greet" });
    expect(graph.edges).toContainEqual(["finish.join", "finish.done"]);
    expect(graph.tasks.map(({ id, group, reads }) => [id, group, reads])).toEqual([
      ["list", null, []],
      ["hello", null, ["list"]],
      ["finish.join", "finish", ["hello"]],
      ["finish.done", "finish", []],
    ]);
    const task = await server.call("getTask", { dagId: "flaky", taskId: "load" });
    expect(task).toMatchObject({ options: { retries: 1 }, source: { file: "dags/basics.ts" } });
    expect(task.source!.code).toContain("the source is down");
  });

  it("sums a run up for the grid and the timeline, with what happened around it", async () => {
    const { runId } = await finished("greet", { user: "a", times: 3 });
    const [column] = (await server.call("getGrid", { dagId: "greet", limit: 1 })).items;
    expect(column).toMatchObject({ runId, states: { hello: "success" }, counts: { hello: { success: 3 } } });
    expect((await server.call("getTimeline", { runId })).criticalPath.slice(0, 3)).toEqual([
      "list",
      "hello",
      "finish.join",
    ]);
    const { items } = await server.call("listInstances", { runId, taskId: "hello", offset: 2 });
    expect(items).toMatchObject([{ mapIndex: [2], label: "item 2" }]);
    const deliveries = async () => (await server.call("listDeliveries", { runId })).items;
    await expect.poll(deliveries).toMatchObject([{ type: "onSuccess", state: "delivered", taskId: null }]);
    expect((await server.call("getRunLog", { runId })).text).toContain("told");
    expect((await server.call("listAssets", {})).items).toMatchObject([
      { uri: "file://greetings", lastEvent: { runId } },
    ]);
  });

  it("gives rich and large values as JSON", async () => {
    const rich = { since: "1970-01-01T00:00:00.000Z", map: [["a", "1"]], set: [1], bytes: "AQI=" };
    expect((await finished("rich")).result).toEqual({ ...rich, pad: "" });

    const { runId, result } = await finished("rich", { padding: 100_000 });
    expect(result).toEqual({ ...rich, pad: "x".repeat(100_000) });
    expect(await server.call("getXCom", { runId, taskId: "make" })).toEqual({ value: result });
    expect((await server.runsOf("rich")).at(-1)).toMatchObject({ result: null, resultOmitted: true });
    expect((await server.call("listXComs", { runId })).items).toMatchObject([{ key: "return_value", truncated: true }]);
  });

  it("filters XComs, and collects those of a mapped task", async () => {
    const { runId } = await finished("greet", { user: "x" });
    const previews = async (filter: object) =>
      (await server.call("listXComs", { runId, ...filter })).items.map(({ preview }) => preview);
    expect(await previews({ key: "count" })).toEqual(["2"]);
    expect(await previews({ taskId: "hello", map: "1" })).toEqual(['"x1"']);
    expect(await server.call("getXCom", { runId, taskId: "hello" })).toEqual({ value: ["x0", "x1"] });
  });

  it("explains a failure, and clears it with a preview, keeping earlier attempts", async () => {
    const { runId, state } = await finished("flaky");
    expect(state).toBe("failed");
    const { steps } = await server.call("why", { runId, taskId: "report" });
    expect(steps.map(({ depth, taskId }) => [depth, taskId])).toEqual([
      [0, "report"],
      [1, "between"],
      [2, "load"],
    ]);
    expect(steps.at(-1)!.text).toBe("load failed on attempt 2. Error: the source is down");
    expect((await server.call("listSlaMisses", { runId })).items).toMatchObject([{ taskId: "load" }]);

    const clear = { runId, taskId: "load", downstream: true };
    expect((await server.call("clearTask", { ...clear, preview: true })).total).toBe(3);
    expect((await server.call("getRun", { runId })).state).toBe("failed");
    project.write({ [`fixed-${runId}`]: "" });
    await server.call("clearTask", clear);

    expect((await server.ended(runId)).result).toBe("reported");
    const { history } = await server.call("getInstance", { runId, taskId: "load" });
    expect(history.map(({ attempt, error }) => [attempt, error?.message])).toEqual([
      [1, "the source is down"],
      [2, "the source is down"],
      [3, undefined],
    ]);
    expect((await server.call("getLog", { runId, taskId: "load", attempt: 1 })).text).toContain("attempt 1");
    await expect(server.call("getLog", { runId, taskId: "load", attempt: 4 })).rejects.toThrow("it has had 3");
  });

  it("marks a task and resumes a run", async () => {
    const [marked, resumed] = await Promise.all([finished("flaky"), finished("flaky")]);
    await server.call("markTask", { runId: marked.runId, taskId: "load", state: "success" });
    project.write({ [`fixed-${resumed.runId}`]: "" });
    await server.call("resumeRun", { runId: resumed.runId });

    for (const { runId } of [marked, resumed]) expect((await server.ended(runId)).result).toBe("reported");
    const { reason } = await server.call("getInstance", { runId: marked.runId, taskId: "load" });
    expect(reason!.text).toBe("It was marked so by TASKFLOW_TOKEN.");
  });

  it("follows a wait down to who holds the slot, and acts on a resize and a cancel", async () => {
    const runId = await server.trigger("held");
    const hold = async () => (await server.call("listRunTasks", { runId })).items[0]!;
    await expect.poll(hold).toMatchObject({ total: 3, counts: { running: 1, queued: 2 }, wait: { type: "pool" } });
    const texts = (await server.call("why", { runId, taskId: "last" })).steps.map(({ text }) => text);
    expect(texts).toContain('hold[1] is queued. It needs 1 slot of pool "narrow".');
    expect(texts).toContain(`hold[0] holds 1 slot, in run ${runId} of DAG "held".`);
    expect(await server.call("getPool", { name: "narrow" })).toMatchObject({
      used: 1,
      queued: 1,
      holders: [{ runId }],
    });
    await expect(server.call("deletePool", { name: "narrow" })).rejects.toMatchObject({ status: 409 });
    await expect(server.call("getResult", { runId })).rejects.toMatchObject({ status: 409 });

    await server.call("setPool", { name: "narrow", slots: 2 });
    await expect.poll(hold).toMatchObject({ counts: { running: 2, queued: 1 } });
    await server.call("cancelRun", { runId });
    const { state, tasks } = await server.ended(runId);
    expect([state, ...tasks!.map((task) => task.state)]).toEqual(Array(5).fill("cancelled"));
  });

  it("creates, describes and deletes pools, but not the default one", async () => {
    await server.call("setPool", { name: "a/b é", slots: 3, description: "kept" });
    expect(await server.call("setPool", { name: "a/b é", slots: 0 })).toMatchObject({ slots: 0, description: "kept" });
    await server.call("deletePool", { name: "a/b é" });
    await expect(server.call("deletePool", { name: "default_pool" })).rejects.toMatchObject({ status: 400 });
    expect((await server.call("listPools", {})).items.map(({ name }) => name)).toEqual(["default_pool", "narrow"]);
  });

  it("lists no workers without a broker", async () => {
    expect(await server.call("listWorkers", {})).toEqual({ items: [] });
  });

  it("reads a log in whole lines, forwards and backwards, and searches it", async () => {
    const log = { runId: (await finished("chatty")).runId, taskId: "talk" };
    const whole = await server.call("downloadLog", log);
    expect(whole).toContain("línea 999 数据\n");

    const forwards = [];
    for (let start = 0; start < Buffer.byteLength(whole); start = forwards.at(-1)!.end) {
      forwards.push(await server.call("getLog", { ...log, start, bytes: 3001 }));
    }
    const backwards = [await server.call("getLog", { ...log, bytes: 3001 })];
    while (backwards[0]!.start > 0)
      backwards.unshift(await server.call("getLog", { ...log, end: backwards[0]!.start, bytes: 3001 }));
    for (const ranges of [forwards, backwards]) {
      expect(ranges.map(({ text }) => text).join("")).toBe(whole);
      expect(ranges.filter(({ text, live }) => live || !text.endsWith("\n"))).toEqual([]);
    }
    const [match] = (await server.call("searchLog", { ...log, text: "LÍNEA 500" })).items;
    expect((await server.call("getLog", { ...log, start: match!.offset })).text).toMatch(/^[^\n]*línea 500/);
  });

  it("describes every operation in its OpenAPI document", async () => {
    const text = await (await server.request("/api/v1/openapi.json")).text();
    const { paths, components } = JSON.parse(text);
    const ids = Object.values<Record<string, { operationId: string }>>(paths).flatMap((path) => Object.values(path));
    expect(ids.map(({ operationId }) => operationId).sort()).toEqual(Object.keys(routes).sort());
    expect(paths["/api/v1/dags/{dagId}/runs"].post.responses).toHaveProperty("201");
    const optional = paths["/api/v1/runs"].get.parameters.filter(({ required }: { required: boolean }) => !required);
    expect(optional).toHaveLength(9);
    for (const [, name] of text.matchAll(/"#\/components\/schemas\/(\w+)"/g))
      expect(components.schemas).toHaveProperty(name!);
  });
});
