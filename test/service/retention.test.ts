import { existsSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { applyRetention } from "@taskflow/runtime/retention/retention";
import { openStore } from "@taskflow/runtime/store";
import { expect, it, onTestFinished } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import type { Project } from "../support/project.js";
import { startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

const DAY = 86_400_000;

function filesIn({ root }: Project, folder: string) {
  if (!existsSync(path.join(root, folder))) return [];
  return readdirSync(path.join(root, folder), { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
}

async function storeOf({ root }: Project, env: Record<string, string> = {}) {
  const store = await openStore({
    root,
    home: path.join(root, ".taskflow"),
    configFile: undefined,
    database: env.TASKFLOW_DATABASE_URL,
  });
  onTestFinished(() => store.close());
  return store;
}

describeOnBothDatabases("retention", (newStore) => {
  it("removes old runs with all that they own, then unused builds, and nothing else", async () => {
    const env = await newStore();
    const project = serviceProject("basics", { env });
    await project.json("run", "rich", "--param", "padding=50000");
    await project.json("run", "flaky");
    const store = await storeOf(project, env);
    const later = { now: Date.now() + 2 * DAY };
    expect(await applyRetention(store, later)).toEqual({ runs: 0, builds: 0 });

    project.write({ "taskflow.config.ts": 'export default { retention: "1d", pools: { narrow: { slots: 1 } } };' });
    const { runId } = await project.json("run", "greet", "--param", "user=kk");
    const server = await startServe(project);
    await server.call("setNote", { runId, text: "Goes with its run" });
    const unfinished = await server.trigger("held");
    expect(await applyRetention(store)).toEqual({ runs: 0, builds: 0 });
    expect(await applyRetention(store, later)).toEqual({ runs: 3, builds: 1 });

    for (const table of [
      "runs",
      "instances",
      "attempts",
      "expansions",
      "xcoms",
      "outbox",
      "sla_misses",
      "notes",
      "short_logs",
      "asset_events",
    ]) {
      expect(await store.db.all(`SELECT 1 FROM ${table} WHERE run_id <> ?`, [unfinished]), table).toEqual([]);
    }
    const owned = [...filesIn(project, ".taskflow/logs"), ...filesIn(project, ".taskflow/blobs")];
    expect(owned.filter(({ parentPath }) => !parentPath.includes(unfinished))).toEqual([]);
    project.write({ [`open-${unfinished}`]: "" });
    expect((await server.ended(unfinished)).state).toBe("success");
    await server.stop();
  });
});

it("reads and deletes the values of a custom backend, and tries again if that fails", async () => {
  const project = serviceProject("basics");
  project.write({
    "values/.keep": "",
    "taskflow.config.ts": `
      import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
      import { defineConfig } from "taskflow-ts";
      export default defineConfig({
        retention: "1d",
        pools: { narrow: { slots: 1 } },
        xcomBackend: {
          write(value) {
            const file = "values/" + crypto.randomUUID();
            writeFileSync(file, JSON.stringify(value));
            return file;
          },
          read: (file) => JSON.parse(readFileSync(file, "utf8")),
          delete(file) {
            if (existsSync("down")) throw new Error("the backend is down");
            rmSync(file, { force: true });
          },
        },
      });`,
  });
  const { runId, result } = await project.json("run", "greet", "--param", "user=kk");
  expect([result, await project.json("xcom", "get", runId, "hello")]).toEqual(["kk0+kk1", ["kk0", "kk1"]]);

  // A clear drops the handles of the first attempts, whose values must still be deleted.
  await project.json("tasks", "clear", runId, "hello", "--downstream");
  expect((await project.json("resume", runId)).state).toBe("success");

  const store = await storeOf(project);
  const later = { now: Date.now() + 2 * DAY };
  project.write({ down: "" });
  await expect(applyRetention(store, later)).rejects.toThrow("the backend is down");
  rmSync(path.join(project.root, "down"));
  expect(await applyRetention(store, later)).toEqual({ runs: 1, builds: 0 });
  expect(filesIn(project, "values").map(({ name }) => name)).toEqual([".keep"]);
});

it("is applied by a server as time passes", async () => {
  const server = await startServe(serviceProject("basics", { config: 'retention: "1s"' }));
  await server.trigger("rich");
  await expect.poll(() => server.runsOf("rich")).toEqual([]);
});
