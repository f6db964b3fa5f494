// What a released version wrote must open in every later one. Never edit or record a fixture again; add one.
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import pg from "pg";
import { globSync } from "tinyglobby";
import { describe, expect, it, onTestFinished } from "vitest";
import { createProject, type Project } from "../support/project.js";
import { describeWith, startPostgres } from "../support/servers.js";

const FIXTURES = fileURLToPath(new URL("fixtures", import.meta.url));

const KEY = { TASKFLOW_SECRET_KEY: "the-key-of-the-fixtures" };
const fixtures = (pattern: RegExp) => readdirSync(FIXTURES).filter((name) => pattern.test(name));

function restored(name: string) {
  const project = createProject({}, KEY);
  cpSync(path.join(FIXTURES, name, "home"), path.join(project.root, ".taskflow"), { recursive: true });
  return project;
}

async function expectWhole({ json, taskflow }: Project) {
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
}

describeWith("postgres", "what was written on PostgreSQL", () => {
  it.each(fixtures(/-postgres$/))("is read whole, and its unfinished run goes on: %s", async (name) => {
    const server = await startPostgres();
    onTestFinished(() => server.close());
    const url = await server.createDatabase();
    const client = new pg.Client(url);
    await client.connect();
    await client.query(gunzipSync(readFileSync(path.join(FIXTURES, name, "store.sql.gz"))).toString());
    // The recorded owner's lease has run out, whatever this machine's clock says.
    await client.query("UPDATE public.owners SET expires_at = 0");
    await client.end();
    await expectWhole(createProject({}, { ...KEY, TASKFLOW_DATABASE_URL: url }));
  });
});

// The step that was given 80 killed its scheduler. The database has 73 successes, and a relay log the 7 after them.
describe("a store of format 1 that crashed in the middle of a chain", () => {
  it.each(["with", "without"])("repeats only the step that was running, %s its unsynced journal", async (journal) => {
    const { root, json } = restored("v1-crash");
    const [file] = globSync(".taskflow/journals/*/*", { cwd: root, absolute: true, ignore: ["**/*.relay"] });
    const bootId = "/proc/sys/kernel/random/boot_id";
    // A journal counts only in the boot that its name ends with.
    if (journal === "without" || !existsSync(bootId)) rmSync(file!);
    else renameSync(file!, file!.replace(/[^.]+$/, readFileSync(bootId, "utf8").trim()));

    const [{ runId }] = await json("runs", "list");
    expect(await json("xcom", "get", runId, "step__79")).toBe(80);
    expect((await json("resume", runId)).result).toBe(100);
    const steps = readFileSync(path.join(root, "steps.txt"), "utf8").trim().split("\n");
    expect(steps).toEqual(["80 2", ...Array.from({ length: 19 }, (_, n) => `${81 + n} 1`)]);
  });
});

describe.each(fixtures(/^v\d+$/))("what %s wrote", (name) => {
  it("is read whole, and its unfinished run goes on from the stored build", () => expectWhole(restored(name)));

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
