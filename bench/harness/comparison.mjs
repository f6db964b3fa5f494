// The workloads that all contenders run, and the table that compares them.
// A row has a `name`, the `lines` that it adds to the table, and `measure(contender)`, which gives a figure for each.
import assert from "node:assert/strict";
import { exec, start, withCleanup } from "./processes.mjs";
import { startService } from "./servers.mjs";
import { syncCounter } from "./syncs.mjs";
import { count, figure, median, medians, progress, table } from "./table.mjs";
import { peakMemory, treeOf } from "./usage.mjs";

const COLD_STARTS = 5;

/** Runs a workload once, on empty state. Gives the driver's report, with what `observe` adds to it. */
function drive(contender, workload, size, { wrap = (command) => command, observe, env } = {}) {
  return withCleanup(async (defer) => {
    const { command, options, pids } = await contender.open(defer, wrap, workload);
    if (workload === "pipeline") options.env.SERVICE_URL = await startService(defer);
    Object.assign(options.env, env);
    const fitting = Math.min(size, contender.largest?.[workload] ?? size);
    const driver = start(wrap([...command, workload, String(fitting)]), options);
    const observed = await observe?.(() => [driver.pid, ...pids].flatMap(treeOf), driver.ended());
    return { ...JSON.parse((await driver.ended()).stdout), size: fitting, observed };
  });
}

const timed = (workload, size, name, line, figureOf, env) => ({
  name,
  lines: { [line]: line.endsWith("/s") ? "higher" : "lower" },
  async measure(contender) {
    const report = await drive(contender, workload, size, { env });
    return { [line]: figureOf(report.size / report.seconds) };
  },
});

export function pipeline(size, isolation) {
  const name = `${count(size)} runs of a whole pipeline, ${isolation === "shared" ? "shared" : "a process each"}`;
  return timed("pipeline", size, name, "runs/s", (rate) => rate, { ISOLATION: isolation });
}
export const steps = (size) => timed("steps", size, "Chain of 5 ms tasks", "ms added to a hop", (rate) => 1000 / rate);
export const logged = (size) =>
  timed("logged", size, "Chain of 5 ms tasks that log", "ms added to a hop", (rate) => 1000 / rate);
export const waits = (size) =>
  timed("waits", size, `${count(size)} waits of 50 ms, 100 at once, a process each`, "tasks/s", (rate) => rate);
export const sharedWaits = (size) =>
  timed("sharedWaits", size, `${count(size)} waits of 20 ms, 1,000 at once, shared`, "tasks/s", (rate) => rate);
export const chain = (size) => timed("chain", size, `Chain of ${count(size)}`, "ms a hop", (rate) => 1000 / rate);
export const fanout = (size) => timed("fanout", size, `Fan-out of ${count(size)}`, "tasks/s", (rate) => rate);
export const runs = (size) => timed("runs", size, `${count(size)} three-task runs at once`, "runs/s", (rate) => rate);

/** From the start of the process to its printed result, with any server up and the schema in place. */
export const cold = {
  name: "Cold three-task run",
  lines: { ms: "lower" },
  measure: (contender) =>
    withCleanup(async (defer) => {
      const { cold: command, options } = await contender.open(defer);
      await exec(command, options);
      const times = [];
      while (times.length < COLD_STARTS) {
        const { stdout, firstOutput } = await exec(command, options);
        assert.equal(JSON.parse(stdout).result, 1);
        times.push(firstOutput * 1000);
      }
      return { ms: median(times) };
    }),
};

// Sampling and tracing slow what they watch, so these have runs of their own.
export const memory = (size) => ({
  name: "Peak memory of all processes",
  lines: { "MB PSS": "lower", "MB RSS": "lower" },
  once: true,
  async measure(contender) {
    const { observed } = await drive(contender, "fanout", size, { observe: peakMemory });
    return { "MB PSS": observed.pss, "MB RSS": observed.rss };
  },
});

export const syncs = (workload, size, line) => ({
  name: "Disk syncs",
  lines: { [line]: "lower" },
  once: true,
  async measure(contender) {
    const counter = syncCounter();
    const report = await drive(contender, workload, size, counter);
    return { [line]: counter.between(report.from, report.from + report.seconds * 1000) / report.size };
  },
});

/** How many times better Taskflow's figure is than the best peer's. Under 1, that peer is ahead. */
function lead([ours, ...theirs], better) {
  if (theirs.length === 0) return "-";
  const ratio = better === "higher" ? ours / Math.max(...theirs) : Math.min(...theirs) / ours;
  return `${ratio.toLocaleString("en-US", { maximumSignificantDigits: 2 })}x`;
}

/** Measures each row in rounds. In a round every contender has a turn, and the next round starts with another. */
export async function compare(bench, everyContender, rows) {
  const contenders = everyContender.filter(({ name }) => bench.wantsContender(name));
  const hasUs = contenders[0] === everyContender[0];
  const body = [];
  for (const row of rows.filter(({ name }) => bench.wantsRow(name))) {
    const samples = contenders.map(() => []);
    for (let round = 0; round < (row.once ? 1 : bench.repeat); round++) {
      for (const turn of contenders.keys()) {
        const index = (turn + round) % contenders.length;
        samples[index].push(await row.measure(contenders[index]));
        progress(`${row.name}, ${contenders[index].name}`, samples[index].at(-1));
      }
    }
    for (const [line, better] of Object.entries(row.lines)) {
      const figures = samples.map((own) => medians(own)[line]);
      body.push([`${row.name}, ${line}`, ...figures.map(figure), hasUs ? lead(figures, better) : "-"]);
    }
  }
  return table(["", ...contenders.map(({ name }) => name), "Against the best peer"], body);
}
