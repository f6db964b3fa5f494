import { execFileSync } from "node:child_process";
import { realpathSync } from "node:fs";
import path from "node:path";
import { openDatabase } from "@taskflow/runtime/store/open";
import { expect, it, onTestFinished } from "vitest";
import { describeWith, findProgram, startPostgres } from "../support/servers.js";
import { tracedProject } from "../support/traced.js";

const DAGS = `
@dag({ id: "pair" })
export class Pair {
  @task() source() { return context().attempt; }
  @task() async use(n: number) { await hold("go"); return n; }
  flow(this: Flow<Pair>) {
    const source = this.source();
    return [source, this.use(source)];
  }
}`;

describeWith("postgres", "a store that loses commits", () => {
  it("stops the scheduler that made them, and a resume goes on from what the store has", async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.close());
    const program = (name: string) => path.join(path.dirname(realpathSync(findProgram("postgres")!)), name);
    const project = tracedProject(DAGS, { env: { TASKFLOW_DATABASE_URL: postgres.url } });
    const first = project.start("run", "pair");
    const { runId } = await project.reached("start", "use");
    const dump = execFileSync(program("pg_dump"), ["--clean", postgres.url], { maxBuffer: Infinity });
    await project.taskflow("tasks", "clear", runId, "source", "--downstream");
    await project.reached("start", "use", 2);
    // The scheduler's reads could deadlock with the restore.
    first.kill("SIGSTOP");
    execFileSync(program("psql"), ["-X1q", "-v", "ON_ERROR_STOP=1", postgres.url], { input: dump });
    first.kill("SIGCONT");
    project.open("go");
    expect(await first).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("The store has lost changes") });

    expect((await project.json("resume", runId)).result).toEqual([1, 1]);
    const db = await openDatabase(postgres.url);
    onTestFinished(() => db.close());
    expect(await db.all("SELECT name FROM settings WHERE name LIKE 'last commit:%'")).toEqual([]);
  });
});
