// The web app: how soon each view shows its content, from a large store.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { serve } from "../harness/commands.mjs";
import { withCleanup } from "../harness/processes.mjs";
import { count, duration, repeated, table } from "../harness/table.mjs";

const WIDE_RUNS = 50;

/** Small DAGs of which every tenth fails, one with many tasks and one with many labelled items. */
const source = (dags, tasks, items) => `
import { chain, context, dag, task, type Flow } from "taskflow-ts";
export const dags = Array.from({ length: ${dags} }, (_, i) => {
  @dag({ id: "dag_" + i, schedule: (i % 60) + " " + (i % 23) + " 1 ${((new Date().getMonth() + 6) % 12) + 1} *", doc: "# About" })
  class Small {
    @task() work(fails: boolean) { if (fails) throw new Error("broken"); return "done"; }
    flow(this: Flow<Small>) { this.work(i % 10 === 9); }
  }
  return Small;
});
@dag({ id: "wide" })
export class Wide {
  @task() step() { console.log("working"); }
  flow(this: Flow<Wide>) {
    const steps = Array.from({ length: ${tasks} }, (_, i) => this.step.override({ id: "step_" + i })());
    for (let i = 10; i < steps.length; i++) chain(steps[i - 10], steps[i]);
  }
}
@dag({ id: "mapped" })
export class Mapped {
  @task() list() { return Array.from({ length: ${items} }, (_, i) => i); }
  @task() item(i: number) { context().label("item " + i); }
  flow(this: Flow<Mapped>) { this.item.expand(this.list()); }
}`;

const ROW = "[role=cell]";

/** Each view's address, and the element that shows that its content is there. */
const views = (lastItem) => [
  ["/", ROW],
  ["/?lastRun=failed", ROW],
  ["/?sort=nextRun", ROW],
  ["/runs", ROW],
  ["/runs?state=failed", ROW],
  ["/dags/dag_0", ".grid-cell a"],
  ["/dags/dag_0?view=runs", ROW],
  ["/dags/dag_0?view=calendar", ".month a"],
  ["/dags/dag_0?view=docs", ".markdown h1"],
  ["/dags/wide", ".grid-cell a"],
  ["/dags/wide?view=graph", "a.node[data-state]"],
  ["/dags/wide?view=trends", ".sparkline"],
  ["/runs/WIDE", "a.node[data-state]"],
  ["/runs/WIDE?view=timeline", ".timeline .span-work"],
  ["/runs/WIDE?view=tasks", ROW],
  ["/runs/WIDE/tasks/step_9", ".log-line"],
  ["/runs/MAPPED/tasks/item", ".instance"],
  [`/runs/MAPPED/tasks/item?label=${lastItem}`, ".instance"],
  ["/xcoms", ROW],
  ["/pools", ROW],
  ...["/approvals", "/sla-misses", "/assets", "/audit", "/variables", "/connections", "/workers"].map((path) => [
    path,
    ".empty",
  ]),
];

/** The seconds from the start of the navigation to the frame in which `selector` is in the page. */
async function timeView(page, url, selector) {
  await page.goto("about:blank");
  await page.goto(url, { waitUntil: "commit" });
  const shown = await page.waitForFunction((wanted) => document.querySelector(wanted) && performance.now(), selector);
  return { seconds: (await shown.jsonValue()) / 1000 };
}

async function measure(bench, defer) {
  const [dags, tasks, runs, items] = [1000, 1000, 100_000, 100_000].map(bench.size);
  const project = bench.product.project("web", { "dags/dags.ts": source(dags, tasks, items) });
  await project.build();
  const spread = Array.from({ length: dags }, (_, index) => [`dag_${index}`, runs / 2 / dags]);
  await project.drive("history", [JSON.stringify([["dag_0", runs / 2], ...spread])]);
  await project.drive("history", [
    JSON.stringify([
      ["wide", WIDE_RUNS],
      ["mapped", 1],
    ]),
  ]);
  const { call, env } = await serve(project, defer);
  const [WIDE, MAPPED] = await Promise.all(
    ["wide", "mapped"].map(async (dagId) => (await call(`/dags/${dagId}/runs?limit=1`)).items[0].runId),
  );

  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-background-networking"] });
  defer(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
  await timeView(page, `${env.TASKFLOW_URL}/workers#token=${env.TASKFLOW_TOKEN}`, ".empty");
  const rows = [];
  for (const [path, selector] of views(items - 1).filter(([path]) => bench.wantsRow(path))) {
    const view = () =>
      timeView(page, env.TASKFLOW_URL + path.replace("WIDE", WIDE).replace("MAPPED", MAPPED), selector);
    const first = await view();
    rows.push([`\`${path}\``, duration(first.seconds), duration((await repeated(path, bench.repeat, view)).seconds)]);
  }
  return table([`View, with ${count(dags)} DAGs and ${count(runs)} runs`, "First visit", "Later visits"], rows);
}

export const run = (bench) => withCleanup((defer) => measure(bench, defer));
