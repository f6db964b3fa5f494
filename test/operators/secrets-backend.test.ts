import { mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { secretsFolder } from "@taskflow/sdk/secrets-folder";
import { expect, it, onTestFinished } from "vitest";
import { createSecrets } from "../../packages/runtime/src/secrets/secrets.js";
import { openDatabase } from "../../packages/runtime/src/store/open.js";
import { readPage } from "../docs/pages.js";
import { createProject } from "../support/project.js";
import { listenOnLoopback } from "../support/provider.js";

it("reads a folder as Docker and Kubernetes mount it, and nothing outside it", async () => {
  const { root, write } = createProject({
    "sécrets/flat": "\uFEFFone\r\n",
    "sécrets/variables/db": "two\n\n",
    outside: "no",
  });
  write({ "sécrets/..2026/db": "postgres://db/x" });
  const folder = path.join(root, "sécrets");
  symlinkSync("..2026", path.join(folder, "..data"));
  symlinkSync("..data/db", path.join(folder, "db"));
  mkdirSync(path.join(folder, "nested"));
  const backend = secretsFolder(folder);
  const read = await Promise.all(
    ["flat", "db", "absent", "../outside", "nested", ""].map(async (key) => backend.variable!(key)),
  );
  expect(read).toEqual(["one", "two\n", undefined, undefined, undefined, undefined]);
  expect(await backend.connection!("db")).toBe("postgres://db/x");
  await expect(secretsFolder(path.join(root, "unmounted")).variable!("flat")).rejects.toThrow("there is no folder");
});

const DAG = `import { connection, context, dag, task, variable } from "taskflow-ts";
  @dag() export class Reads {
    @task() async read() {
      const values = [];
      for (const key of ["plain", "plain", "stored", "pinned"]) values.push(await variable.get(key));
      const { host, password } = await connection("warehouse");
      console.log(values.join(), host, password);
      console.log(await variable.set("plain", "x").catch((error) => error.message));
      console.log(await variable.get("broken").catch((error) => error.message));
      await variable.get("unused");
      await variable.set("copy", await variable.get("copied"));
      await context().xcom.push("bytes", Buffer.from(password!));
      return { [values[0]]: "key", token: await variable.get("api_token") };
    }
    @task() print(value: unknown) { console.log(JSON.stringify(value)); return value; }
    flow() { return this.print(this.read()); }
  }`;

it("supplies masked, cached secrets from the manual's vault, between the environment and the store", async () => {
  const asked: string[] = [];
  const secrets: Record<string, object> = {
    "variables/plain": { value: "from-the-vault" },
    "variables/unused": { value: "in-no-value" },
    "variables/copied": { value: "in-a-variable" },
    "variables/pinned": { value: "not-this" },
    "connections/warehouse": { conn_uri: '{"conn_type": "postgres", "host": "db", "password": "vault/password"}' },
  };
  const vault = await listenOnLoopback(({ url, headers }, response) => {
    const name = url!.replace("/v1/secret/data/", "");
    asked.push(name);
    const status = headers["x-vault-token"] !== "dummy" || name.endsWith("broken") ? 503 : secrets[name] ? 200 : 404;
    response.writeHead(status).end(JSON.stringify({ data: { data: secrets[name] } }));
  });
  onTestFinished(vault.close);
  const config = readPage("docs/variables.md")
    .split(/```(?:ts)?/)
    .find((block) => block.includes("readVault"))!;
  const env = { VAULT_ADDR: vault.url, VAULT_TOKEN: "dummy", TASKFLOW_VAR_PINNED: "from-the-environment" };
  const project = createProject({ "taskflow.config.ts": config, "dags/reads.ts": DAG }, env);
  project.write({
    "in.json": '{ "plain": "not-this", "stored": "from-the-store", "broken": "not-this" }',
    "in.env": "warehouse=postgres://not-this",
  });
  await project.taskflow("variables", "import", "in.json");
  expect(await project.json("connections", "import", "in.env")).toEqual({ ids: ["warehouse"] });
  expect(await project.json("store", "rotate-key")).toMatchObject({ count: 4 });
  expect((await project.taskflow("connections", "export", "--format", "env")).stdout).toBe(
    "warehouse=postgres://not-this",
  );

  project.write({ ".env": "TASKFLOW_VAR_API_TOKEN=only-on-the-worker" });
  const { runId } = await project.json("run", "Reads");
  project.write({ ".env": "" });
  expect((await project.taskflow("logs", runId, "read")).stdout.split("\n")).toEqual([
    "***,***,from-the-store,from-the-environment db ***",
    expect.stringContaining("comes from the secrets backend"),
    'secretsBackend.variable("broken") failed: Vault answered 503',
  ]);
  expect(asked.map((name) => path.basename(name)).join()).toBe("plain,stored,warehouse,broken,unused,copied,copy");

  // Other processes, which never ask the backend, mask what the task has put in values.
  expect((await project.json("runs", "show", runId)).result).toEqual({ "***": "key", token: "***" });
  expect((await project.taskflow("xcom", "get", runId, "read", "bytes")).stdout).toBe("***");
  expect(await project.json("xcom", "get", runId, "print", "--reveal")).toHaveProperty("from-the-vault");
  expect((await project.taskflow("variables", "list")).stdout).not.toContain("in-a-variable");
  const home = path.join(project.root, ".taskflow");
  const db = await openDatabase(path.join(home, "taskflow.db"));
  onTestFinished(() => db.close());
  const known = await createSecrets(db, home).knownSecrets();
  expect([known.includes("from-the-vault"), known.includes("in-no-value")]).toEqual([true, false]);
});
