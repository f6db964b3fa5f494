import { readdirSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { describe, expect, it } from "vitest";
import { createProject } from "../support/project.js";

describe("taskflow variables", () => {
  it("sets, gets, lists and deletes plain and JSON values", async () => {
    const { taskflow, json } = createProject({ ".env": "TASKFLOW_VAR_REGION=eu\n" });
    await taskflow("variables", "set", "code", "007", "--description", "Agent");
    await taskflow("variables", "set", "limits", '{"max": 3}', "--json");
    const piped = taskflow("variables", "set", "api_token", "-");
    piped.stdin.end("hunter22\n");
    await piped;
    expect(await json("variables", "get", "code")).toBe("007");
    expect(await json("variables", "get", "limits")).toEqual({ max: 3 });
    expect((await taskflow("variables", "get", "api_token")).stdout).toBe("hunter22");
    expect((await taskflow("variables", "get", "region")).stdout).toBe("eu");
    expect((await taskflow("variables", "list")).stdout).toMatch(/api_token +\*\*\*.*\ncode +007 +Agent/);
    await taskflow("variables", "delete", "code");
    expect(await taskflow("variables", "get", "code")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("not set"),
    });
    expect((await taskflow("variables", "get", "code", "--default", "none")).stdout).toBe("none");
    expect((await taskflow("variables", "set", "limits", "{", "--json")).exitCode).toBe(2);
  });

  it("imports a file as Windows saves it, exports it privately, and takes nothing from a bad one", async () => {
    const { root, taskflow, json } = createProject({
      "mes données.json": '\uFEFF{\r\n  "city": "Zürich",\r\n  "n": {"description": "why", "value": 3}\r\n}\r\n',
      "bad.json": '{"city": "Bern",\n "password": "hunter22" oops}',
    });
    expect(await json("variables", "import", "mes données.json")).toEqual({ keys: ["city", "n"] });
    const bad = await taskflow("variables", "import", "bad.json");
    expect(bad).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/^(?!.*hunter22).*line 2/) });
    await taskflow("variables", "export", "out.json");
    const file = path.join(root, "out.json");
    expect(JSON.parse(readFileSync(file, "utf8"))).toEqual({ city: "Zürich", n: { value: "3", description: "why" } });
    expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  it("keeps its key and database out of git in a new project", async () => {
    const { root, taskflow } = createProject({ ".env": "" });
    await taskflow("init");
    await taskflow("variables", "set", "a", "b");
    await execa("git", ["init"], { cwd: root });
    const files = [".taskflow/secret.key", ".taskflow/taskflow.db", ".env"];
    expect((await execa("git", ["check-ignore", ...files], { cwd: root, lines: true })).stdout).toEqual(files);
  });

  it("lets several processes make the first write at once", async () => {
    const { taskflow, json } = createProject();
    await Promise.all(["a", "b", "c"].map((key) => taskflow("variables", "set", key, key)));
    expect(await json("variables", "export")).toEqual({ a: "a", b: "b", c: "c" });
  });
});

describe("taskflow connections", () => {
  it("stores a URL that neither its output nor any file shows", async () => {
    const { root, taskflow, json } = createProject();
    const set = await taskflow("connections", "set", "db", "postgres://etl:hunter22@db/sales?sslmode=require");
    expect(set.stdout).toBe("Set connection db to postgres://etl:***@db/sales?sslmode=require");
    expect(await json("connections", "list")).toMatchObject([
      { id: "db", url: "postgres://etl:***@db/sales?sslmode=require" },
    ]);
    for (const file of readdirSync(path.join(root, ".taskflow"), { recursive: true, withFileTypes: true })) {
      if (file.isFile())
        expect(readFileSync(path.join(file.parentPath, file.name), "latin1")).not.toContain("hunter22");
    }
    expect((await taskflow("connections", "set", "db", "hunter22")).exitCode).toBe(2);
    expect((await taskflow("connections", "delete", "db")).exitCode).toBe(0);
    expect((await taskflow("connections", "delete", "db")).exitCode).toBe(2);
  });
});
