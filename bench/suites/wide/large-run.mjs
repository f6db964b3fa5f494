// Looking at and repairing a run of 100,000 instances and one of 1,000,000, in which one item has failed.
import assert from "node:assert/strict";
import { runArguments, serve, timed } from "../../harness/commands.mjs";
import { growthRow } from "../../harness/growth.mjs";
import { withCleanup } from "../../harness/processes.mjs";
import { count, repeated, table } from "../../harness/table.mjs";

const TITLE = "A stored run";

/** `RUN` and `ITEM` stand for the run and its failed item. `before` is not timed. */
const COMMANDS = [
  { command: "runs list" },
  { command: "runs show RUN" },
  { command: "runs show RUN --json" },
  { command: "why RUN" },
  { command: "logs RUN" },
  { command: "logs RUN double --map-index ITEM" },
  { command: "xcom list RUN" },
  { command: "xcom get RUN double --map-index 7" },
  { command: "dags list" },
  { command: "tasks clear RUN double --map-index ITEM --dry-run" },
  { command: "resume RUN", status: 1 },
  { command: "tasks clear RUN double --map-index ITEM" },
  { command: "runs cancel RUN", before: "tasks clear RUN double --map-index ITEM" },
  { command: "tasks clear RUN double", before: "resume RUN", beforeStatus: 1 },
];

const PATHS = [
  "/dags",
  "/dags/mapped/grid",
  "/runs/RUN/tasks",
  "/runs/RUN/tasks/double/instances",
  "/runs/RUN/tasks/double/instances?state=failed",
  "/runs/RUN/timeline",
  "/runs/RUN/why",
  "/xcoms?runId=RUN",
  "/pools",
];

async function timesAt(bench, project, n, defer) {
  defer(project.reset);
  const failing = n - 10;
  const { runId, state } = await project.drive("many-runs", ["mapped", JSON.stringify({ n: n - 2, failing }), 1]);
  assert.equal(state, "failed");
  await project.taskflow(["build"]).ended();
  const filled = (text) => text.replace("RUN", runId).replace("ITEM", failing);
  const taskflow = (command, status) => project.taskflow(filled(command).split(" ")).ended(status);
  const times = new Map();
  async function measure(name, work, prepare) {
    const once = async () => {
      await prepare?.();
      return timed(work);
    };
    if (bench.wantsRow(`${TITLE} ${name}`)) times.set(name, await repeated(`${count(n)}: ${name}`, bench.repeat, once));
  }

  await withCleanup(async (deferServer) => {
    const { call } = await serve(project, deferServer);
    for (const path of PATHS) await measure(`\`GET ${path}\``, () => call(filled(path)));
  });
  await measure("Another run, of 12 tasks", () => project.taskflow(runArguments("mapped", { n: 10 })).ended());
  for (const { command, status, before, beforeStatus } of COMMANDS) {
    await measure(`\`${command}\``, () => taskflow(command, status), before && (() => taskflow(before, beforeStatus)));
  }
  return times;
}

export async function largeRun(bench) {
  const names = [...COMMANDS.map(({ command }) => command), ...PATHS];
  if (!names.some((name) => bench.wantsRow(`${TITLE} ${name}`))) return "";
  const project = bench.product.project("scale");
  await project.build();
  const size = bench.size(100_000);
  const usual = await withCleanup((defer) => timesAt(bench, project, size, defer));
  const tenfold = await withCleanup((defer) => timesAt(bench, project, 10 * size, defer));
  const rows = [...usual].map(([name, time]) => growthRow(name, time, tenfold.get(name)));
  return table([`${TITLE} of ${count(size)} instances`, "Time", "At ten times the size", "Growth"], rows);
}
