import { expect, it, onTestFinished } from "vitest";
import { describeWith, startPostgres } from "../support/servers.js";
import { tracedProject } from "../support/traced.js";

const DAGS = `
import { variable } from "taskflow-ts";
@dag({ id: "moved" })
export class Moved {
  @task({ outlets: ["s3://lake"] }) big() { console.log("naïve ✓"); return "é".repeat(3_000_000); }
  @task({ outlets: ["s3://lake"] }) async size(text: string) { if (!isOpen("fixed")) fail("not yet"); return [text.length, await variable.get("unit")]; }
  flow(this: Flow<Moved>) { return this.size(this.big()); }
}`;

describeWith("postgres", "taskflow store copy", () => {
  it("moves runs, logs, blobs and secrets, so that a run resumes in the database that the config names", async () => {
    const server = await startPostgres();
    onTestFinished(server.close);
    const url = await server.createDatabase();
    const project = tracedProject(DAGS);
    await project.taskflow("variables", "set", "unit", "chars");
    const { runId } = await project.json("run", "moved");
    const before = await project.json("runs", "show", runId);

    expect(await project.json("store", "copy", url)).toEqual({ runs: 1, logs: 2, blobs: 1, secrets: 1 });
    expect((await project.taskflow("store", "copy", url)).stderr).toContain("already has runs");
    project.write({ "taskflow.config.ts": `export default { database: "${url}" };` });
    expect(await project.json("runs", "show", runId)).toEqual(before);
    expect((await project.taskflow("logs", runId, "big")).stdout).toContain("naïve ✓");
    project.open("fixed");
    expect(await project.json("resume", runId)).toMatchObject({ state: "success", result: [3_000_000, "chars"] });

    project.write({ "taskflow.config.ts": "export default {};" });
    expect(await project.json("runs", "show", runId)).toEqual(before);
  });
});
