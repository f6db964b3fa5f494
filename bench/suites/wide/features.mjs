// The DAGs of projects/wide. A time is that of the whole `taskflow` process, unless the row names another interface.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { build } from "esbuild";
import { serve, timed, timeRun } from "../../harness/commands.mjs";
import { growthTable } from "../../harness/growth.mjs";
import { withCleanup } from "../../harness/processes.mjs";
import { startPostgres } from "../../harness/servers.mjs";

const DAY = 86_400_000;

const config = (more) => `
import { defineConfig } from "taskflow-ts";
export default defineConfig({ pools: { narrow: { slots: 2 } }, ${more} });`;

/** DAGs in layers, where each task reads every result of the layer before. */
const layered = (dags, layers, width) => `
import { dag, task, type Flow } from "taskflow-ts";
export const dags = Array.from({ length: ${dags} }, (_, i) => {
  @dag({ id: "layered_" + i })
  class Layered {
    @task() depth(before: number[]) { return Math.max(0, ...before) + 1; }
    flow(this: Flow<Layered>) {
      let layer = Array.from({ length: ${width} }, () => this.depth([]));
      for (let depth = 1; depth < ${layers}; depth++) layer = layer.map((_, __, before) => this.depth(before));
      return this.depth(layer);
    }
  }
  return Layered;
});`;

/** A chain with no two steps alike in a row, whose tasks print. `options` are the DAG's defaults. */
const chained = (options) => (hops) =>
  `
import { dag, task, type Flow } from "taskflow-ts";
type Row = { count: number; tags: string[] };
@dag({ id: "chained", defaults: { retries: 2, timeout: "1m", ${options} } })
export class Chained {
  @task() tag({ count, tags }: Row) { return { count: count + 1, tags: [...tags.slice(-20), "tag " + count] }; }
  @task() async tell({ count, tags }: Row) { console.log(tags.at(-1)); return { count: count + 1, tags }; }
  flow(this: Flow<Chained>) {
    let row = this.tag({ count: 0, tags: [] });
    for (let hop = 1; hop < ${hops}; hop++) row = hop % 2 ? this.tell(row) : this.tag(row);
    return row.count;
  }
}`;

/** Makes cases that run on a new store, which has its schema, the build and a Variable. `dags(n)` adds a DAG file. */
function onNewStore({ product }, { settings = "", postgres = false, dags = () => "" } = {}) {
  const project = product.project("wide", { "taskflow.config.ts": config(settings) });
  let built;
  return (measure) => (n) =>
    withCleanup(async (defer) => {
      if (built !== dags(n)) {
        project.write({ "dags/generated.ts": (built = dags(n)) });
        await project.build();
      }
      defer(project.reset);
      const env = { TASKFLOW_CONN_WAREHOUSE: "sqlite:warehouse.db" };
      if (postgres) {
        const { url, stop } = await startPostgres();
        defer(stop);
        env.TASKFLOW_DATABASE_URL = url;
      }
      await project.taskflow(["variables", "set", "greeting", "hello"], env).ended();
      await timeRun(project, "daily", {}, 1, env);
      return measure(n, { project, env, defer });
    });
}

const dag =
  (id) =>
  (n, { project, env }) =>
    timeRun(project, id, { n }, n, env);

/** Times the second of two runs. */
const again = (measure) => async (n, setup) => (await measure(n, setup), measure(n, setup));

const dense = (n, { project, env }) => timeRun(project, "layered_0", {}, n / 10 + 1, env);

const chain = (n, { project, env }) => timeRun(project, "chained", {}, n, env);

async function requests(n, { project, env, defer }) {
  const server = createServer((_, response) => response.end("ok")).listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(() => server.close());
  return timeRun(project, "http", { n }, n, { ...env, TASKFLOW_CONN_API: `http://127.0.0.1:${server.address().port}` });
}

const backfill =
  (id) =>
  async (days, { project, env }) => {
    const [from, to] = [0, days - 1].map((day) => new Date(Date.UTC(2000, 0) + day * DAY).toISOString());
    const taskflow = (...args) => project.taskflow(args, env).ended();
    await taskflow("build");
    const time = await timed(() => taskflow("backfill", id, "--from", from, "--to", to));
    const runs = JSON.parse((await taskflow("runs", "list", id, "--state=success", "--json")).stdout);
    assert.equal(runs.filter(({ kind }) => kind === "backfill").length, days);
    return time;
  };

const client =
  (callers) =>
  async (n, { project, defer }) =>
    project.drive("client", [n, callers], (await serve(project, defer)).env);

async function runDag(n, { project }) {
  const files = { absWorkingDir: project.cwd, entryPoints: ["dags/shapes.ts"], outfile: "shapes.mjs" };
  await build({ ...files, bundle: true, format: "esm", target: "node20", packages: "external" });
  return project.drive("run-dag", [n]);
}

export async function features(bench) {
  const sqlite = onNewStore(bench);
  const postgres = onNewStore(bench, { postgres: true });
  const listener = onNewStore(bench, { settings: "listeners: [{ onTaskSuccess() {} }]" });
  const policy = onNewStore(bench, { settings: "policies: { taskInstance(ti) { ti.priority = 1; } }" });
  // In a build with `cache`, every task's reads are watched, so this DAG stays out of the other rows' builds.
  const caching = onNewStore(bench, {
    dags: () => 'import { each } from "../each.js"; export const cached = each("cached", { cache: "1d" }, () => {});',
  });
  const deep = onNewStore(bench, { dags: (n) => layered(1, n / 10, 10) });
  const crowded = onNewStore(bench, { dags: (n) => layered(n, 10, 2) });
  const groups = {
    Tasks: [
      ["# mapped tasks that do nothing", 1000, sqlite(dag("plain"))],
      ["# with a timeout, an SLA and retries allowed", 1000, sqlite(dag("limits"))],
      ["# with two callbacks", 1000, sqlite(dag("callbacks"))],
      ["# heard by a listener", 1000, listener(dag("plain"))],
      ["# under an instance policy", 1000, policy(dag("plain"))],
      ["# that fail once and are retried", 1000, sqlite(dag("retries"))],
      ["# sensors that wait half a second", 1000, sqlite(dag("sensors"))],
      ["# that update an asset", 1000, sqlite(dag("outlets"))],
      ["# that miss the cache", 1000, caching(dag("cached"))],
      ["# that hit the cache", 1000, caching(again(dag("cached")))],
      ["# in a pool of two slots", 1000, sqlite(dag("pool"))],
      ["# light and as many heavy in that pool", 1000, sqlite(dag("contended"))],
      ["# with `maxActive: 2`", 1000, sqlite(dag("max_active"))],
      ["# of mixed length: one in 20 waits 100 ms", 1000, sqlite(dag("mixed"))],
      ["# that each wait 100 ms", 100, sqlite(dag("sleeping"))],
      ["# that each wait 5 ms", 1000, sqlite(dag("pausing"))],
      ["# that each compute for 5 ms", 100, sqlite(dag("computing"))],
    ],
    "Values and logs": [
      ["# kB of text through 10 hops", 1, sqlite(dag("text"))],
      ["# kB of text through 10 hops", 1000, sqlite(dag("text"))],
      ["# rows through two hops", 10_000, sqlite(dag("rows"))],
      ["# rows, a task for each", 1000, sqlite(dag("row_items"))],
      ["# tasks that share a table of 1,000 rows", 100, sqlite(dag("lookup"))],
      ["# results of 100 kB, joined", 100, sqlite(dag("documents"))],
      ["# tasks that push a value", 1000, sqlite(dag("pushes"))],
      ["# tasks that pull a list as long", 100, sqlite(dag("pulls"))],
      ["# tasks that read a Variable", 1000, sqlite(dag("variables"))],
      ["# log lines from one task", 100_000, sqlite(dag("chatty"))],
      ["# tasks that print a line", 1000, sqlite(dag("printing"))],
    ],
    Graphs: [
      ["Nested maps: # groups of 12 tasks", 100, sqlite(dag("nested"))],
      ["# groups that branch", 1000, sqlite(dag("branches"))],
      ["A chain of # that pass rows on and print", 1000, onNewStore(bench, { dags: chained("") })(chain)],
      ["That chain of # with `onSuccess`", 1000, onNewStore(bench, { dags: chained("onSuccess: () => {}") })(chain)],
      ["Dense: # tasks with 10 inputs each", 500, deep(dense)],
      ["A run of 3 tasks, among # DAGs of 21", 100, crowded((_, { project }) => timeRun(project, "daily", {}, 1))],
      ["# child runs, triggered and awaited", 100, sqlite(dag("triggers"))],
    ],
    Operators: [
      ["# templates", 1000, sqlite(dag("templates"))],
      ["# `bash` commands", 100, sqlite(dag("bash"))],
      ["# `python` calls", 1000, sqlite(dag("python"))],
      ["# `python` calls that each start Python", 100, sqlite(dag("python_fresh"))],
      ["# `sql` queries on SQLite", 1000, sqlite(dag("sql"))],
      ["# `http` requests on loopback", 1000, sqlite(requests)],
    ],
    Interfaces: [
      ["`backfill` of # days", 100, sqlite(backfill("daily"))],
      ["`backfill` of # days with `dependsOnPast`", 100, sqlite(backfill("in_order"))],
      ["API client: # runs, one after another", 100, sqlite(client(1))],
      ["API client: # runs, 50 at a time", 100, sqlite(client(50))],
      ["`runDag`: # groups of 12 tasks", 100, sqlite(runDag)],
    ],
    "On PostgreSQL": [
      ["# mapped tasks that do nothing", 1000, postgres(dag("plain"))],
      ["# with two callbacks", 1000, postgres(dag("callbacks"))],
      ["# that print a line", 1000, postgres(dag("printing"))],
      ["# that push a value", 1000, postgres(dag("pushes"))],
      ["# that read a Variable", 1000, postgres(dag("variables"))],
      ["# kB of text through 10 hops", 1000, postgres(dag("text"))],
      ["`backfill` of # days", 100, postgres(backfill("daily"))],
    ],
  };
  const tables = [];
  for (const [title, cases] of Object.entries(groups)) tables.push(await growthTable(bench, title, cases));
  return tables;
}
