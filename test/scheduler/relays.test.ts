import { readdirSync, renameSync, rmSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openDatabase } from "@taskflow/runtime/store/open";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { describeWith, startPostgres } from "../support/servers.js";
import { statesOf } from "../support/states.js";
import { tracedProject } from "../support/traced.js";

const HOPS = 300;

/** A chain in which `deep` runs once, in the first task to be the second follower of a job that the store has not heard of. */
function chainProject(deep: string, { task = "", dag = "", config = "{}", hops = HOPS } = {}) {
  return tracedProject(
    `
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

function isDeep() {
  const once = process.env.TRACE_FOLDER + "/deep";
  if (existsSync(once)) return false;
  const logs = readdirSync(".taskflow/journals", { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".relay"));
  const second = logs.map((name) => readFileSync(".taskflow/journals/" + name, "utf8").split("\\n")[1] ?? "");
  if (!second.some((record) => record.includes('"follower":"' + context().taskId + '"'))) return false;
  writeFileSync(once, "");
  return true;
}

@dag({ id: "long", defaults: { onFailure: heard }, ${dag} })
export class Long {
  @task() settings() { return { by: 2 }; }
  @task({ ${task} })
  async step({ total, by }: { total: number; by: number }) {
    trace("ran");
    if (isDeep()) { trace("deep"); ${deep} }
    return total + by;
  }
  flow(this: Flow<Long>) {
    const { by } = this.settings();
    let total = this.step({ total: 0, by });
    for (const _ of range(${hops - 1})) total = this.step({ total, by });
    return total;
  }
}`,
    { config },
  );
}

type Project = ReturnType<typeof chainProject>;

const attemptsOf = (project: Project) => project.steps("ran").map(({ name, attempt }) => `${name} ${attempt}`);
async function query(project: Project, sql: string) {
  const db = await openDatabase(path.join(project.root, ".taskflow/taskflow.db"));
  const rows = await db.all<{ task_id: string }>(sql).finally(() => db.close());
  return rows.map((row) => row.task_id);
}

const repeated = (project: Project) => project.names("ran").filter((name, at, all) => all.indexOf(name) < at);

it("shows a follower what came before it, and keeps its values, label and log", async () => {
  const project = chainProject(`
    const { xcom, taskStates, label, taskId } = context();
    console.log("printed");
    label("labelled");
    const states = await taskStates();
    const own = states.findIndex(({ id }) => id === taskId);
    await xcom.push("seen", { total, pulled: await xcom.pull({ task: states[own - 1]!.id }), states: states.slice(own - 1, own + 2).map(({ state }) => state) });`);
  const run = await project.json("run", "long");
  const { name, runId } = await project.reached("deep", project.names("deep")[0]!);

  expect(run.result).toBe(2 * HOPS);
  expect(new Set(Object.values(statesOf(run)))).toEqual(new Set(["success 1"]));
  expect(attemptsOf(project)).toHaveLength(HOPS);
  const seen = await project.json("xcom", "get", runId, name, "--key", "seen");
  expect(seen).toEqual({ total: seen.total, pulled: seen.total, states: ["success", "running", "pending"] });
  expect((await project.taskflow("logs", runId, name)).stdout).toContain("printed");
  expect(await query(project, "SELECT task_id FROM instances WHERE notes LIKE '%labelled%'")).toEqual([name]);
  expect(await query(project, "SELECT task_id FROM instances WHERE queued_at > started_at")).toEqual([]);
});

it.each([
  ["throws", 'throw new Error("broken");'],
  ["exits", "process.exit(3);"],
  ["spins past its timeout", "for (;;);"],
])("starts nothing after a follower that %s, and retries it", async (_how, deep) => {
  const project = chainProject(deep, { task: 'retries: 1, retryDelay: 0, timeout: "1s"' });
  const run = await project.json("run", "long");
  const [name] = project.names("deep");

  expect(run.result).toBe(2 * HOPS);
  expect(repeated(project)).toEqual([name]);
  const attempts = attemptsOf(project);
  expect(attempts[attempts.indexOf(`${name} 1`) + 1]).toBe(`${name} 2`);
});

it("skips what comes after a follower that skips", async () => {
  const project = chainProject('skip("enough");');
  const states = Object.values(statesOf(await project.json("run", "long")));
  const ran = project.names("ran");

  expect(ran.at(-1)).toBe(project.names("deep")[0]);
  expect(states.filter((state) => state === "skipped 0")).toHaveLength(HOPS - ran.length);
});

it.each(["a kill", "a power cut"])("repeats no follower after %s but the one that was running", async (event) => {
  const project = chainProject('process.kill(process.ppid, "SIGKILL"); for (;;);');
  await project.taskflow("run", "long");
  const { name, runId } = project.steps("deep")[0]!;
  const journals = path.join(project.root, ".taskflow/journals");
  for (const file of event === "a kill" ? [] : readdirSync(journals, { recursive: true, encoding: "utf8" })) {
    const found = path.join(journals, file);
    if (file.endsWith(".relay")) renameSync(found, path.join(path.dirname(found), "1.1.1.earlier-boot.relay"));
    else if (file.includes("/")) rmSync(found);
  }
  if (event === "a kill") {
    const preview = await project.json("tasks", "clear", runId, name, "--dry-run");
    expect(JSON.stringify(preview)).toContain(`"${name}"`);
  }
  const run = await project.json("resume", runId);

  expect(run.result).toBe(2 * HOPS);
  expect(repeated(project)).toEqual([name]);
  expect(statesOf(run)[name]).toBe("success 2");
  expect(project.steps("onFailure")).toMatchObject([{ name, error: expect.stringContaining("interrupted") }]);
});

describeWith("postgres", "store copy", () => {
  it("refuses a crashed run until its relay is in the store", async () => {
    const project = chainProject('process.kill(process.ppid, "SIGKILL"); for (;;);');
    const server = await startPostgres();
    onTestFinished(server.close);
    const copy = async () => project.taskflow("store", "copy", await server.createDatabase());
    await project.taskflow("run", "long");
    const { runId } = project.steps("deep")[0]!;

    expect((await copy()).stderr).toContain(`The run ${runId} was cut off by a crash`);
    await project.taskflow("runs", "cancel", runId);
    expect((await copy()).stdout).toContain("Copied 1 run");
  });
});

it("repeats no success when the scheduler is killed at 20 seeded points", { timeout: 120_000 }, async () => {
  const project = chainProject("", { hops: 2000, task: "retries: 99, retryDelay: 0" });
  const args = () => (project.steps().length > 0 ? ["resume", project.steps()[0]!.runId] : ["run", "long"]);
  for (const more of fc.sample(fc.noBias(fc.integer({ min: 1, max: 80 })), { seed: 2027, numRuns: 20 })) {
    const point = project.steps().length + more;
    const child = project.start(...args());
    while (project.steps().length < point && child.exitCode === null) await sleep(1);
    child.kill("SIGKILL");
    await child;
  }

  expect((await project.json(...args())).result).toBe(4000);
  expect(new Set(attemptsOf(project)).size).toBe(attemptsOf(project).length);
  // A task may run again only while nothing has run on its result.
  const order = project.names("ran").filter((name, at, all) => name !== all[at - 1]);
  expect(order).toHaveLength(2000);
});

it.each([
  ["a cancel", 'process.kill(process.ppid, "SIGINT");', "", "cancelled"],
  ["the run's timeout", "", "timeout: 600", "failed"],
])("records each task that started before %s, and no other", async (_why, deep, dag, state) => {
  const project = chainProject(deep, { dag, hops: 8000 });
  const run = await project.json("run", "long");
  const recorded = new Set(await query(project, "SELECT * FROM instances WHERE attempt > 0 AND task_id <> 'settings'"));

  expect(run.state).toBe(state);
  expect(project.names("ran").filter((name) => !recorded.has(name))).toEqual([]);
  expect(recorded.size).toBeLessThanOrEqual(project.names("ran").length + 1);
});

it.each([
  ["hold the last slot of their pool", { task: 'pool: "one"', config: "{ pools: { one: { slots: 1 } } }" }],
  ["have a callback for their success", { task: "onSuccess: heard" }],
  ["have an SLA", { task: 'sla: "1h"' }],
  ["are heard by a listener", { config: "{ listeners: [{ onTaskSuccess: heard }] }" }],
])("does not relay tasks that %s", async (_what, options) => {
  const project = chainProject("", { ...options, hops: 40 });

  expect((await project.json("run", "long")).result).toBe(80);
  expect(project.names("deep")).toEqual([]);
});
