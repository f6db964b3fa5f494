/** Operators, templates, params and masking, in real workers. */
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { createProject } from "../support/project.js";
import { isRunning } from "../support/running.js";

const IMPORTS = `
  import { chain, connection, context, dag, task, variable, type Flow } from "taskflow-ts";
  import { bash, sql, template } from "taskflow-ts/operators";
  import { z } from "zod";`;

describe("templates in a run", () => {
  const files = {
    "sql/user.sql": `SELECT name FROM {{ task_instance.xcom_pull(task_ids='foo', key='table_name') | ident }}
      WHERE user_id = '{{ params.user_id }}'`,
    "dags/report.ts": `${IMPORTS}
      @dag({ id: "report", params: z.object({ user_id: z.string(), size: z.number().default(1) }) })
      export class Report {
        @task({ id: "check-status" }) check() { return bash\`echo first; echo "it's \\$(echo ok)"\`; }
        @task() async foo() {
          await sql("db")\`CREATE TABLE users (user_id TEXT, name TEXT); INSERT INTO users VALUES ('007', 'Bond'), ('7', 'Other')\`;
          await context().xcom.push("table_name", "users");
          await variable.set("cursor", { at: 7 });
        }
        @task({ params: { size: 5 } }) shell() {
          return bash({ env: { DAY: template("{{ ds }}") } })(template(
            "echo {{ var.value.my_key }} {{ var.json.cursor.at }} {{ ti.xcom_pull(task_ids='check-status') }} {{ dag_run.conf }} $DAY"));
        }
        @task() query() { return sql("db")(template.file("sql/user.sql")); }
        flow(this: Flow<Report>) {
          const [shell, rows] = [this.shell(), this.query()];
          chain([this.check(), this.foo()], [shell, rows]);
          return { shell, rows };
        }
      }`,
  };

  it("reads Variables, XComs and params, and a file that travelled with the build", async () => {
    const { root, taskflow, json } = createProject(files, { TASKFLOW_CONN_DB: "sqlite:data/shop.db" });
    await taskflow("variables", "set", "my_key", "$(echo) {{ ds }}");
    const built = await taskflow("build", "--out", "out");
    expect(built.exitCode, built.stderr).toBe(0);
    for (const folder of ["sql", "dags"]) rmSync(path.join(root, folder), { recursive: true });
    const run = await json("run", "report", "--manifest", "out/manifest.json", "--param", "user_id=007");
    expect(run.result).toEqual({
      shell: `$(echo) {{ ds }} 7 it's ok {'user_id': '007', 'size': 5} ${run.logicalDate.slice(0, 10)}`,
      rows: [{ name: "Bond" }],
    });
    expect(await json("variables", "get", "cursor")).toEqual({ at: 7 });
  });

  it("creates no run for a wrong param, and names the field", async () => {
    const { taskflow, json } = createProject(files);
    const { exitCode, stderr } = await taskflow("run", "report", "--param", "user_id=1", "--param", "size=many");
    expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining("size") });
    expect(await json("runs", "list")).toEqual([]);
  });

  it("knows the last run that succeeded before its own logical date", async () => {
    const { taskflow, json } = createProject({
      "dags/a.ts": `${IMPORTS}
        @dag({ id: "a", schedule: "@daily" })
        export class A {
          @task() show() {
            return template(\`{{ 1 // 0 if logical_date.day == 3 }}{{ prev_data_interval_start_success | ds }}
              {{- " " ~ prev_data_interval_end_success }} {{ prev_start_date_success and prev_start_date_success <= prev_end_date_success }}\`).render();
          }
          flow(this: Flow<A>) { return this.show(); }
        }`,
    });
    const on = (day: number) => ["run", "a", "--logical-date", `2024-03-0${day}T00:00:00Z`];
    await taskflow(...on(9));
    expect((await json(...on(2))).result).toBe("None None None");
    expect((await taskflow(...on(3))).exitCode).toBe(1);
    expect((await json(...on(4))).result).toBe("2024-03-01 2024-03-02 00:00:00+00:00 True");
  });

  it("fails the build for a syntax error, an unknown param or an unknown task", async () => {
    const { taskflow } = createProject({
      "sql/user.sql": "SELECT 1\nWHERE a = '{{ params.userid }}'",
      "dags/report.ts": files["dags/report.ts"]
        .replace("'check-status'", "'check_status'")
        .replace("{{ ds }}", "{{ ds "),
    });
    const { exitCode, stderr } = await taskflow("build");
    expect(exitCode).toBe(1);
    for (const part of ["sql/user.sql:2", 'Did you mean "user_id"', 'Did you mean "check-status"', "never ends"]) {
      expect(stderr).toContain(part);
    }
  });
});

describe("bash in a run", () => {
  const start = (options: string) => {
    const project = createProject({
      "dags/slow.ts": `${IMPORTS}
        @dag({ id: "slow" })
        export class Slow {
          @task(${options}) wait() { return bash\`trap '' TERM; sleep 600 & echo $! > pid.new; mv pid.new pid; wait\`; }
          @task() nothing() { return bash\`exit 99\`; }
          flow(this: Flow<Slow>) { this.wait(); this.nothing(); }
        }`,
    });
    const pidFile = path.join(project.root, "pid");
    return {
      ...project,
      pidFile,
      running: project.taskflow("run", "slow", "--json"),
      child: () => Number(readFileSync(pidFile, "utf8")),
    };
  };

  it.each(["process", "shared"])("is stopped with its children by a timeout, with %s isolation", async (isolation) => {
    const { running, child } = start(`{ timeout: "4s", isolation: "${isolation}" }`);
    const { tasks } = JSON.parse((await running).stdout) as { tasks: { id: string; state: string }[] };
    expect(Object.fromEntries(tasks.map(({ id, state }) => [id, state]))).toEqual({
      wait: "failed",
      nothing: "skipped",
    });
    expect(isRunning(child())).toBe(false);
  });

  it("is stopped with its children by a cancel", async () => {
    const { running, pidFile, child, json, taskflow } = start("");
    await expect.poll(() => existsSync(pidFile)).toBe(true);
    await taskflow("runs", "cancel", (await json("runs", "list"))[0].runId);
    expect(JSON.parse((await running).stdout).state).toBe("cancelled");
    expect(isRunning(child())).toBe(false);
  });
});

describe("secrets in a run", () => {
  it("reach no output and no file, also when split across chunks", async () => {
    const { root, taskflow } = createProject({
      "dags/leaky.ts": `${IMPORTS}
        @dag({ id: "leaky" })
        export class Leaky {
          @task({ onFailure: (event) => console.log("told", event.error?.message) })
          async print() {
            const token = await variable.get("api_token");
            const { url, password } = await connection("db");
            await bash\`t=\${token}; printf 'split %s' "\\\${t:0:6}"; sleep 0.2; echo "\\\${t:6}"\`;
            console.log("url", url);
            throw new Error("refused " + password);
          }
          flow(this: Flow<Leaky>) { this.print(); }
        }`,
    });
    await taskflow("variables", "set", "api_token", "tok-1234-hunter22");
    await taskflow("connections", "set", "db", "postgres://etl:p%40ss-hunter22@db/sales");
    const { stdout, stderr } = await taskflow("run", "leaky", "--json");
    const log = (await taskflow("logs", JSON.parse(stdout).runId, "print")).stdout;
    for (const line of ["split ***\n", "url postgres://etl:***@db/sales", "told refused ***"])
      expect(log).toContain(line);
    const files = readdirSync(path.join(root, ".taskflow"), { recursive: true, withFileTypes: true });
    const stored = files
      .filter((file) => file.isFile())
      .map((file) => readFileSync(path.join(file.parentPath, file.name), "latin1"));
    expect([stdout, stderr, ...stored].filter((text) => text.includes("hunter22"))).toEqual([]);
  });
});
