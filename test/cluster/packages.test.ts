import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { dagFile } from "../build/support.js";
import { createProject } from "../support/project.js";
import { describeWith, startPostgres } from "../support/servers.js";

const driver = (version: string) => ({
  "node_modules/driver/package.json": JSON.stringify({ name: "driver", version }),
  "node_modules/driver/index.js": "",
});

describeWith(["postgres"], "a remote worker", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres.close());

  it("tells of its packages before it takes a task, and gets the build's files from the store", async () => {
    const url = await postgres.createDatabase();
    const env = { TASKFLOW_DATABASE_URL: url, TASKFLOW_BROKER_URL: url };
    const imports = 'import { readFileSync } from "node:fs"; import "driver";';
    const project = createProject(
      {
        ...driver("1.0.0"),
        "taskflow.config.ts": 'export default { include: "sql" };',
        "sql/a.sql": "SELECT 1",
        "dags/a.ts": dagFile("a", 'return readFileSync("sql/a.sql", "utf8");', imports),
      },
      env,
    );
    await project.json("dags", "list");
    const machine = createProject({}, env);
    expect(await machine.taskflow("worker")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("npm install driver@1.0.0"),
    });

    machine.write(driver("1.1.0"));
    const worker = machine.taskflow("worker");
    onTestFinished(() => void worker.kill("SIGKILL"));
    expect((await project.json("run", "a")).result).toBe("SELECT 1");
    worker.kill("SIGKILL");
    expect((await worker).stderr.match(/made with driver 1\.0\.0, and .* has 1\.1\.0/g)).toHaveLength(1);
  });
});
