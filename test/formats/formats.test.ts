// What a released version wrote must open in every later one. Never edit or record a fixture again; add one.
import { cpSync, readdirSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { createProject } from "../support/project.js";

const FIXTURES = fileURLToPath(new URL("fixtures", import.meta.url));

describe.each(readdirSync(FIXTURES).filter((name) => name !== "source"))("what %s wrote", (name) => {
  function restored() {
    const project = createProject({}, { TASKFLOW_SECRET_KEY: "the-key-of-the-fixtures" });
    cpSync(path.join(FIXTURES, name, "home"), path.join(project.root, ".taskflow"), { recursive: true });
    return project;
  }

  it("is read whole, and its unfinished run goes on from the stored build", async () => {
    const { json, taskflow } = restored();
    const [{ runId }] = await json("runs", "list");
    expect((await taskflow("logs", runId, "rich")).stdout).toContain("naïve ✓");
    expect(await json("xcom", "get", runId, "rich", "--key", "count")).toBe("3");
    expect((await taskflow("connections", "list")).stdout).toContain("warehouse");
    expect(await json("pools", "list")).toContainEqual(expect.objectContaining({ name: "disk", slots: 2 }));

    expect((await taskflow("tasks", "approve", runId, "go", "--params", '{"note":"ok"}')).exitCode).toBe(0);
    expect((await json("resume", runId)).result).toEqual({
      kept: ["2026-12-31T00:00:00.000Z", ["a"], "3", [1, 255], true],
      length: 20_000,
      items: [0, 10, 20],
      note: "ok",
      region: "eu-west",
    });
  });

  it("has a manifest that starts a new run", async () => {
    const { json, taskflow } = createProject();
    const child = taskflow("run", "archive", "--manifest", path.join(FIXTURES, name, "build/manifest.json"));
    const states = async () => {
      const [run] = await json("runs", "list");
      return run && (await json("runs", "show", run.runId)).tasks;
    };
    await expect.poll(states).toContainEqual({ id: "rich", mapIndex: [], state: "success", attempts: 1 });
    child.kill("SIGINT");
    expect((await child).exitCode).toBe(1);
  });
});
