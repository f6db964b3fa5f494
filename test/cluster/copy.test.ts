import { readFileSync } from "node:fs";
import path from "node:path";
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

describeWith("postgres", "taskflow store copy, backup and restore", () => {
  it("move runs, logs, blobs and secrets, so that a run resumes in the database that the config names", async () => {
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

    // From SQLite to PostgreSQL and back, through backups.
    expect(await project.json("store", "backup", "first")).toEqual({ runs: 1, secrets: 1 });
    expect((await project.taskflow("store", "backup", "first")).stderr).toContain("is not empty");
    expect((await project.taskflow("store", "restore", "first")).stderr).toContain("nothing was restored");
    project.write({ ".env": `TASKFLOW_DATABASE_URL=${await server.createDatabase()}` });
    expect(await project.json("store", "restore", "first")).toEqual({ runs: 1, secrets: 1 });
    await project.json("store", "backup", "second");
    const key = readFileSync(path.join(project.root, ".taskflow/secret.key"), "utf8").trim();
    project.write({ ".env": `TASKFLOW_HOME=elsewhere\nTASKFLOW_SECRET_KEY=${key}` });
    await project.json("store", "restore", "second");
    expect((await project.taskflow("logs", runId, "big")).stdout).toContain("naïve ✓");
    expect(await project.json("resume", runId)).toMatchObject({ state: "success", result: [3_000_000, "chars"] });
  });
});
