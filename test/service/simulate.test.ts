import type { Forecast } from "@taskflow/server/api/types";
import { expect, it } from "vitest";
import { createProject } from "../support/project.js";
import { startServe, WITH_TOKEN } from "../support/serve.js";

const FILES = {
  "taskflow.config.ts": `
    import { defineConfig } from "taskflow-ts";
    export default defineConfig({ pools: { db: { slots: 1 } } });`,
  "dags/etl.ts": `
    import { setTimeout as sleep } from "node:timers/promises";
    import { dag, task, type Flow } from "taskflow-ts";
    @dag({ id: "etl", schedule: "@once", sla: "1h" })
    export class Etl {
      @task() list() { return [200, 100, 150]; }
      @task({ pool: "db", sla: "400ms" }) async load(time: number) { await sleep(time); }
      @task({ outlets: ["orders"] }) publish(_: unknown) {}
      flow(this: Flow<Etl>) { this.publish(this.load.expand(this.list())); }
    }
    @dag({ id: "report", schedule: { assets: ["orders"] } })
    export class Report {
      @task() render() {}
      flow(this: Flow<Report>) { this.render(); }
    }`,
};

it("forecasts what a server then does, and changes nothing", async () => {
  const project = createProject(FILES, WITH_TOKEN);
  const recorded = await project.json("run", "etl");
  const { baseline, changed }: Forecast = await project.json("simulate", "--days", "1", "--pool", "db=3");
  expect(changed!.pools[0]).toMatchObject({ name: "db", peak: 3, waited: 0 });
  expect(baseline.dags.map(({ noHistory }) => noHistory)).toEqual([[], ["render"]]);

  const server = await startServe(project);
  const started = async () => (await server.call("listRuns", {})).items.filter(({ kind }) => kind !== "manual");
  // The update of the run by hand starts a run too.
  await expect
    .poll(async () => (await started()).filter(({ state }) => state === "success").length)
    .toBe(baseline.runs);
  const runs = await started();
  expect(baseline.dags.map(({ dagId }) => runs.filter((run) => run.dagId === dagId).length)).toEqual(
    baseline.dags.map((dag) => dag.runs),
  );
  const { runId } = runs.find(({ dagId }) => dagId === "etl")!;
  const misses = (await server.call("listSlaMisses", {})).items.filter((miss) => miss.runId === runId);
  expect(baseline.slaMisses).toMatchObject([{ dagId: "etl", taskId: "load", count: 1 }]);
  expect(misses.map(({ taskId }) => taskId)).toEqual(["load"]);
  const timesOf = async (runId: string) => {
    const loads = await Promise.all(
      ["0", "1", "2"].map((map) => server.call("getInstance", { runId, taskId: "load", map })),
    );
    const [starts, ends] = [
      loads.map((each) => Date.parse(each.startedAt!)),
      loads.map((each) => Date.parse(each.endedAt!)),
    ];
    return { work: ends[0]! - starts[0]! + ends[1]! - starts[1]!, wait: starts[2]! - starts[0]! };
  };
  const [before, real] = [await timesOf(recorded.runId), await timesOf(runId)];
  expect(baseline.pools[0]).toMatchObject({ peak: 1, attempts: 3, waited: 2 });
  // The third item waits for the work of the first two. A busy machine stretches that work, so each side has its own.
  expect(baseline.pools[0]!.longestWait).toBe(before.work);
  for (const { work } of [before, real]) expect(work).toBeGreaterThanOrEqual(295);
  expect(real.wait).toBeGreaterThanOrEqual(real.work);
  expect(real.wait - real.work).toBeLessThan(2 * real.work);

  const audit = await server.call("listAudit", {});
  const { stdout } = await project.taskflow("simulate", "--server", server.url, "--pool", "db=2");
  expect(stdout).toMatch(/0 runs with 0 attempts[^]*No SLA is missed[^]*With 2 slots in db, nothing changes/);
  await expect(server.call("simulate", { pools: { bd: 2 } })).rejects.toMatchObject({ status: 404 });
  await expect(server.call("simulate", { manifest: "{}" })).rejects.toMatchObject({ status: 400 });
  expect(await server.call("listAudit", {})).toEqual(audit);
  expect((await server.call("getPool", { name: "db" })).slots).toBe(1);
  await server.stop();
});
