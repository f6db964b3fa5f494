/** `cache` through the command line, where each run is a new scheduler with new task processes. */
import { readdirSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import type { Run, RunTask } from "@taskflow/runtime/queries/shapes/runs";
import { applyRetention } from "@taskflow/runtime/retention/retention";
import { openStore } from "@taskflow/runtime/store";
import { expect, test } from "vitest";
import { createProject } from "../support/project.js";

const PASSWORD = "correct-horse-battery";

const pipeline = (other: number, helper: number) => `
import { randomUUID as fresh } from "node:crypto";
import { homedir } from "node:os";
import { env } from "node:process";
import { chain, connection, context, dag, task, variable, type Flow } from "taskflow-ts";
import { bash, template } from "taskflow-ts/operators";
import { z } from "zod";
import { one } from "dep";

const ZONE = env.ZONE;
let rate: string | undefined;
const loadRate = async () => (rate ??= await variable.get("rate"));

@dag({ id: "p", params: z.object({ n: z.number().default(1) }), defaults: { cache: "7d" } })
export class P {
  @task({ cache: false }) async list() { await loadRate(); return ["x".repeat(20_000), "y", "${other}"]; }
  @task() item({ text }: { text: string; n: number }) { return fresh() + text.length; }
  @task({ outlets: ["rows"] }) async large() {
    await context().xcom.push("more", fresh().repeat(1000));
    context().attach("rows", { count: 3 });
    context().link("Report", "https://example.com/report");
    return fresh().repeat(1000);
  }
  @task() helped() { return fresh() + this.help(); }
  help() { return ${helper}; }
  @task() async secret() { return fresh() + (await connection("db")).password!.length; }
  @task() async kept() { return fresh() + (await loadRate()); }
  @task() templated() { return template.file("sql/a.sql").render().then((text) => fresh() + text); }
  @task() async otherTemplate() { return fresh() + (await template.file("sql/b.sql").render()); }
  @task() packaged() { return fresh() + one; }
  @task() homed() { return fresh() + homedir(); }
  @task() placed() { return fresh() + import.meta.dirname; }
  @task() zoned() { return fresh() + ZONE; }
  @task() async shell() { return fresh() + (await bash\`echo $COLOUR\`); }
  flow(this: Flow<P>) {
    const list = this.list();
    this.item.partial({ n: 1 }).expand({ text: list });
    chain(list, this.kept());
    this.large(), this.helped(), this.secret(), this.templated(), this.otherTemplate(), this.packaged(), this.zoned(), this.homed(), this.placed(), this.shell();
  }
}`;

const inner = (version: string) => ({ "node_modules/inner/package.json": JSON.stringify({ name: "inner", version }) });
const env = {
  TASKFLOW_CONN_DB: `postgres://app:${PASSWORD}@db/main`,
  TASKFLOW_VAR_RATE: "1",
  ZONE: "a",
  COLOUR: "red",
};
const project = createProject(
  {
    "taskflow.config.ts": "export default { parallelism: 1, retention: '1d' };",
    "dags/p.ts": pipeline(1, 1),
    "sql/a.sql": "select 1",
    "sql/b.sql": "select 1",
    "node_modules/dep/package.json":
      '{ "name": "dep", "version": "1.0.0", "type": "module", "dependencies": { "inner": "*" } }',
    "node_modules/dep/index.js": "export const one = 1;",
    "node_modules/dep/index.d.ts": "export const one: number;",
    ...inner("1.0.0"),
  },
  env,
);
const { json, taskflow } = project;

async function run() {
  const { runId, state, tasks, diagnostics } = await json("run", "p");
  expect({ state, diagnostics }).toEqual({ state: "success" });
  const computed = (tasks as RunTask[]).filter((each) => !each.cached).map((each) => each.id + each.mapIndex.join());
  return { runId, computed: computed.sort() };
}
const why = async (...args: string[]) => (await json("why", ...args)).steps;
const result = async (runId: string, id: string, ...more: string[]) =>
  (await taskflow("xcom", "get", runId, id, ...more)).stdout;

test("a result is taken until something that it depends on changes", async () => {
  const first = await run();
  expect(first.computed).toHaveLength(15);
  const shown = await taskflow("run", "p");
  expect(shown.stdout + shown.stderr).toMatch(/item .*3\/3, 3 cached/);
  expect(shown.stdout + shown.stderr).toMatch(/large +cached/);

  project.write({ "dags/p.ts": pipeline(2, 2), "sql/a.sql": "select 2", ...inner("1.0.1") });
  Object.assign(env, {
    TASKFLOW_CONN_DB: "postgres://app:another-one@db/main",
    TASKFLOW_VAR_RATE: "2",
    COLOUR: "blue",
    HOME: path.join(project.root, "home"),
  });
  const second = await run();
  expect(second.computed).toEqual([
    "helped",
    "homed",
    "item2",
    "kept",
    "list",
    "packaged",
    "secret",
    "shell",
    "templated",
  ]);
  expect((await why(second.runId, "templated"))[0].text).toContain(
    "It missed the cache: the template sql/a.sql changed.",
  );
  expect((await why(second.runId, "homed"))[0].text).toContain("os.homedir() changed");
  expect(await why(second.runId, "large")).toMatchObject([
    { text: expect.stringContaining(`from the cache: the run ${first.runId}`) },
    { runId: first.runId, taskId: "large" },
  ]);

  // A clear of a hit computes it, and later runs take that result.
  const original = await result(first.runId, "zoned");
  await taskflow("tasks", "clear", second.runId, "zoned");
  await taskflow("resume", second.runId);
  const replacement = await result(second.runId, "zoned");
  expect(replacement).toHaveLength(original.length);
  expect(replacement).not.toBe(original);
  expect((await taskflow("tasks", "mark", second.runId, "helped", "failed")).stderr).not.toContain("rror");
  await taskflow("tasks", "mark", second.runId, "helped", "success", "--result", '"by hand"');
  await taskflow("resume", second.runId);
  const large = await result(first.runId, "large");
  expect((await taskflow("runs", "delete", first.runId)).exitCode).toBe(0);
  expect(await result(second.runId, "large")).toBe(large);
  expect(await result(second.runId, "large", "--key", "more")).toHaveLength(large.length);
  expect(await why(second.runId, "large")).toMatchObject([{ text: expect.stringContaining("has since been removed") }]);
  const third = await run();
  expect(third.computed).toEqual(["helped", "item0", "item1", "large", "list", "otherTemplate", "placed"]);
  expect(await result(third.runId, "zoned")).toBe(replacement);

  env.ZONE = "b";
  expect((await run()).computed).toContain("zoned");

  const home = path.join(project.root, ".taskflow");
  const stored = readdirSync(home)
    .filter((name) => name.includes(".db"))
    .map((name) => readFileSync(path.join(home, name), "latin1"))
    .join();
  expect(stored).toContain("TASKFLOW_CONN_DB");
  expect(stored).not.toContain(PASSWORD);
  const store = await openStore({ root: project.root, home, configFile: undefined });
  const sql = "SELECT DISTINCT task_id FROM cache_entries WHERE reads LIKE '%process.cwd%' ORDER BY task_id";
  expect(await store.db.all(sql).finally(() => store.close())).toEqual([{ task_id: "placed" }, { task_id: "shell" }]);
  // The hashes are keyed: under another key the same secrets match nothing.
  rmSync(path.join(home, "secret.key"));
  expect((await run()).computed).toHaveLength(15);
}, 120_000);

test("what another task left in a module does not get into a result", async () => {
  project.write({
    "dags/p.ts": `
      import { chain, context, dag, task, type Flow } from "taskflow-ts";
      let day: string | undefined;
      const today = () => (day ??= context().logicalDate.toISOString().slice(0, 10));
      @dag({ id: "p", schedule: "@daily" })
      export class P {
        @task() announce() { return today(); }
        @task({ cache: "7d" }) report() { return today(); }
        flow(this: Flow<P>) { const report = this.report(); chain(this.announce(), report); return report; }
      }`,
  });
  const [seen, runIds] = [[] as unknown[], [] as string[]];
  for (const day of ["2026-01-01", "2026-01-02", "2026-01-01"]) {
    const { runId, result, tasks } = await json("run", "p", "--logical-date", day);
    runIds.push(runId);
    seen.push([result, tasks.some((each: RunTask) => each.cached)]);
  }
  expect(seen).toEqual([
    ["2026-01-01", false],
    ["2026-01-02", false],
    ["2026-01-01", true],
  ]);

  // A hit says that its source was replaced, and a rerun computes it again.
  const [source, , hit] = runIds as [string, string, string];
  await taskflow("tasks", "mark", source, "report", "failed");
  expect((await why(hit, "report"))[0].text).toContain("That result has since been cleared, marked or made stale");
  await taskflow("rerun", "p", "--from", "2026-01-01", "--to", "2026-01-01");
  expect((await why(hit, "report"))[0].text).toContain("a clear, a rerun or a retry bypasses it");
  await taskflow("backfill", "p", "--from", "2026-01-02", "--to", "2026-01-02", "--rerun");
  const again = (await json("runs", "list", "p")).find((each: Run) => each.kind === "backfill");
  expect((await why(again.runId, "report"))[0].text).toContain("bypasses it");

  // Retention takes the entries with their runs.
  const { root } = project;
  const store = await openStore({ root, home: path.join(root, ".taskflow"), configFile: undefined });
  await applyRetention(store, { now: Date.now() + 2 * 86_400_000 });
  const entries = await store.db.all("SELECT 1 FROM cache_entries").finally(() => store.close());
  expect(entries).toEqual([]);
  const { runId } = await json("run", "p", "--logical-date", "2026-01-01");
  expect((await why(runId, "report"))[0].text).toContain("it has no earlier result");
});

test("a setup with a cache does not build", async () => {
  project.write({
    "dags/p.ts": pipeline(1, 1)
      .replace("@task() helped", "@task.setup() helped")
      .replace("cache: false", 'cache: "soon"'),
  });
  expect((await json("build")).diagnostics.map((each: Error) => each.message).join()).toContain(
    '"cache" must be false, or',
  );
  project.write({ "dags/p.ts": pipeline(1, 1).replace("@task() helped", "@task.setup() helped") });
  expect((await json("build")).diagnostics).toMatchObject([{ code: "TF5040" }]);
});
