// `taskflow simulate` over a week of daily DAGs, each a chain of tasks that share a few pools.
import assert from "node:assert/strict";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { serve, timed } from "../harness/commands.mjs";
import { withCleanup } from "../harness/processes.mjs";
import { count, duration, repeated, table } from "../harness/table.mjs";

const TASKS = 5;

const source = (dags) => `
  import { dag, task } from "taskflow-ts";
  class Chain {
    @task() step(_?: unknown) { return 1; }
    flow(this: any) {
      let last;
      for (let at = 0; at < ${TASKS}; at++) last = this.step.override({ id: "t" + at, pool: "p" + at })(last);
    }
  }
  ${Array.from({ length: dags }, (_, at) => `@dag({ schedule: "${(at * 7) % 60} ${at % 6} * * *", sla: "4h" }) export class D${at} extends Chain {}`).join("\n")}`;

const pools = Object.fromEntries(Array.from({ length: TASKS }, (_, at) => [`p${at}`, { slots: 8 }]));

export async function run(bench) {
  const dags = bench.size(1000);
  const project = bench.product.project("forecast", {
    "dags/all.ts": source(dags),
    "taskflow.config.ts": `export default ${JSON.stringify({ pools })};`,
  });
  await project.build();
  await project.drive("history", [JSON.stringify(Array.from({ length: dags }, (_, at) => [`D${at}`, 1]))]);
  // Durations of up to ten minutes, all different, so that few attempts end together and share a commit.
  const db = new DatabaseSync(path.join(project.cwd, ".taskflow/taskflow.db"));
  db.exec("UPDATE instances SET ended_at = started_at + abs(random() % 600000)");
  db.close();

  return withCleanup(async (defer) => {
    const { call, env } = await serve(project, defer);
    let longest = 0;
    const { seconds } = await repeated("A week", bench.repeat, async () => {
      let isDone = false;
      const forecast = timed(async () => assert.ok((await call("/simulate", {})).baseline.runs >= 7 * dags));
      for (void forecast.finally(() => (isDone = true)); !isDone; await sleep(20))
        longest = Math.max(
          longest,
          (await timed(async () => (await fetch(`${env.TASKFLOW_URL}/healthz`)).text())).seconds,
        );
      return forecast;
    });
    const name = `${count(dags)} daily DAGs of ${TASKS} tasks`;
    return table(["A week of", "Time", "Slowest `/healthz`"], [[name, duration(seconds), duration(longest)]]);
  });
}
