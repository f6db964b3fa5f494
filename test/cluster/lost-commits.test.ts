import { execFileSync } from "node:child_process";
import { realpathSync } from "node:fs";
import path from "node:path";
import { openDatabase } from "@taskflow/runtime/store/open";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { describeWith, findProgram, startPostgres } from "../support/servers.js";
import { tracedProject } from "../support/traced.js";

const LOST = "The store has lost changes";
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

const program = (name: string) => path.join(path.dirname(realpathSync(findProgram("postgres")!)), name);

/** Gives a function that takes the store back to now. It pauses the scheduler, whose reads could deadlock with that. */
function snapshot(url: string) {
  const dump = execFileSync(program("pg_dump"), ["--clean", url], { maxBuffer: Infinity });
  return (scheduler: { kill(signal: NodeJS.Signals): unknown }) => {
    scheduler.kill("SIGSTOP");
    execFileSync(program("psql"), ["-X1q", "-v", "ON_ERROR_STOP=1", url], { input: dump });
    scheduler.kill("SIGCONT");
  };
}

describeWith("postgres", "a store that loses commits", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres.close());

  it("stops the scheduler that made them, and a resume goes on from what the store has", async () => {
    const url = await postgres.createDatabase();
    const project = tracedProject(DAGS, { env: { TASKFLOW_DATABASE_URL: url } });
    const first = project.start("run", "pair");
    const { runId } = await project.reached("start", "use");
    const restore = snapshot(url);
    await project.taskflow("tasks", "clear", runId, "source", "--downstream");
    await project.reached("start", "use", 2);
    restore(first);
    project.open("go");
    expect(await first).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(LOST) });

    expect((await project.json("resume", runId)).result).toEqual([1, 1]);
    const db = await openDatabase(url);
    onTestFinished(() => db.close());
    expect(await db.all("SELECT name FROM settings WHERE name LIKE 'last commit:%'")).toEqual([]);
  });

  it("stops a server that has nothing more to commit", async () => {
    const url = await postgres.createDatabase();
    const project = tracedProject(DAGS, { env: { TASKFLOW_DATABASE_URL: url } });
    await project.taskflow("deploy");
    const server = project.start("serve", "--port", "0");
    const { runId } = await project.json("dags", "trigger", "pair");
    await project.reached("start", "use");
    const restore = snapshot(url);
    project.open("go");
    await expect.poll(async () => (await project.json("runs", "show", runId)).state).toBe("success");
    restore(server);
    expect(await server).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(LOST) });
  });
});
