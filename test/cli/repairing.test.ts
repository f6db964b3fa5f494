import { expect, it } from "vitest";
import { createProject } from "../support/project.js";
import { startServe, WITH_TOKEN } from "../support/serve.js";

const source = (options: string, rate: string) => ({
  "dags/sales.ts": `
import { chain, context, dag, task, type Flow } from "taskflow-ts";
import { z } from "zod";

@dag({ ${options} })
export class Sales {
  @task() load() { return { cities: ["Oslo", "Zürich"], at: new Date(0), unread: 1 }; }
  @task() visit(city: string) { context().label(city); }
  @task() report(at: Date) { return [at.getUTCFullYear(), context().params.cents, ${rate}]; }
  @task() async audit() { await context().xcom.pull({ task: "report" }); }
  flow(this: Flow<Sales>) {
    const loaded = this.load();
    this.visit.expand(loaded.cities);
    const report = this.report(loaded.at);
    chain(report, this.audit());
    return report;
  }
}`,
});
const cents = "cents: z.number().transform((euros) => euros * 100)";

it("repairs a run beside a server and through it, and says what is stale and what is not built", async () => {
  const project = createProject(source(`id: "sales", params: z.object({ ${cents} })`, "0"), WITH_TOKEN);
  const server = await startServe(project);
  const remote = (...args: string[]) => project.taskflow(...args, "--server", server.url);
  const { runId } = await server.call("triggerRun", {
    dagId: "sales",
    params: { cents: 5 },
    logicalDate: "2025-01-01",
  });
  await server.ended(runId);

  const labelled = await server.call("clearTask", { runId, taskId: "visit", label: "zü", preview: true });
  expect([labelled.affected, labelled.unbuilt]).toEqual([[{ taskId: "visit", mapIndex: [1] }], undefined]);
  const skip = { runId, taskId: "visit", state: "skipped", preview: true } as const;
  expect((await server.call("markTask", { ...skip, label: "os" })).marked).toBe(1);
  expect((await server.call("markTask", { ...skip, label: "Rome" })).total).toBe(0);

  const mark = (state: "failed" | "success", result?: unknown) =>
    server.call("markTask", { runId, taskId: "load", state, result });
  await mark("failed");
  await server.ended(runId);
  expect((await project.taskflow("tasks", "run", "--help")).stdout).not.toContain("--server");
  const listed = await remote("runs", "resume", "--dag", "sales", "--dry-run");
  expect(listed.stdout).toMatch(new RegExp(`${runId} +sales +2025-01-01.* failed`));
  const at = "2001-01-01T00:00:00Z";
  await expect(mark("success", { cities: ["Oslo", 2], at })).rejects.toThrow("needs result.cities[1] to be string");
  await expect(mark("success", { cities: [], at: "soon" })).rejects.toThrow('"report" reads this result');
  await mark("success", { cities: ["Oslo"], at });
  await server.ended(runId);
  expect((await remote("why", runId, "report")).stdout).toContain("A resume computes it again.");
  const { tasks } = await server.call("getTrends", { dagId: "sales" });
  expect(tasks.find(({ id }) => id === "load")!.durations).toEqual([null]);
  const metrics = await (await server.request("/metrics")).text();
  expect(metrics).toContain('taskflow_attempt_duration_seconds_count{dag="sales"} 6\n'); // The mark maps `visit` anew.
  expect(metrics).toContain('taskflow_runs_total{dag="sales",state="failed"} 1\n');
  await server.call("resumeRun", { runId });
  expect(await server.ended(runId)).toMatchObject({ result: [2001, 500, 0] });

  const params = `params: z.object({ ${cents}, rate: z.number().default(2).transform((rate) => rate * 10) })`;
  project.write(source(`id: "orders", formerly: "sales", ${params}`, "context().params.rate"));
  const cleared = await project.taskflow("tasks", "clear", runId, "report");
  expect(cleared.stderr).toContain("the sources have edits that the current build lacks");
  await server.ended(runId);
  expect((await server.call("previewResume", { runId })).unbuilt).toBe(true);
  expect((await server.call("getGrid", { dagId: "sales" })).items[0]!.staleTasks).toEqual(["audit"]);
  expect((await remote("dags", "list")).stdout).toContain("success, stale");

  await project.taskflow("build");
  await expect.poll(async () => (await server.call("listDags", {})).items[0]!.dagId).toBe("orders");
  const rerun = await remote(
    "rerun",
    "orders",
    "--from",
    "2025-01-01",
    "--to",
    "2025-01-01",
    "--task",
    "report",
    "--downstream",
  );
  expect([rerun.exitCode, rerun.stderr]).toEqual([0, ""]);
  const moved = await server.ended(runId);
  expect(moved).toMatchObject({ dagId: "orders", params: { cents: 500, rate: 20 }, result: [2001, 500, 20] });
  expect(moved.stale).toBeUndefined();

  project.write(source(`id: "orders", ${params}`, "0"));
  expect((await server.call("resumeRun", { runId })).unbuilt).toBe(true);
});
