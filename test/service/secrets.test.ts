import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { openDatabase } from "@taskflow/runtime/store/open";
import { createClient } from "@taskflow/server/entries/client";
import { expect, it, onTestFinished } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { createProject } from "../support/project.js";
import { startServe, WITH_TOKEN } from "../support/serve.js";

const DAGS = `
import { appendFileSync } from "node:fs";
import { approval, context, dag, task, triggerDag, variable, waitFor, type Flow, type Params } from "taskflow-ts";
import { z } from "zod";

const reversed = (text: string) => [...text].reverse().join("");
const secret = z.string().meta({ secret: true, description: process.env.HINT });
const Given = z.object({
  token: secret.min(3).refine((text) => !text.endsWith("bad"), { error: ({ input }) => \`\${input} is bad\` }),
  db: z.object({ keys: z.array(z.string()) }).meta({ format: "password" }).default({ keys: [] }),
  note: z.string().default(""),
});
const Passed = z.object({ plain: z.string() });

@dag({ id: "parent", params: Given, onSuccess: (event) => appendFileSync("events", JSON.stringify(event)) })
export class Parent {
  @task() use(token: string) {
    console.log(token, context().params);
    context().label(token);
    return [reversed(token), reversed(context(Given).params.token)];
  }
  @task() each(key: string) { return reversed(key); }
  flow(this: Flow<Parent>, params: Params<typeof Given>) {
    const child = triggerDag("child", { params: { plain: params.token }, wait: true });
    return { used: this.use(params.token), each: this.each.expand(params.db.keys), token: params.token, child: child.result };
  }
}

@dag({ id: "child", params: Passed })
export class Child {
  @task() use(plain: string) { console.log(plain); return reversed(plain); }
  flow(this: Flow<Child>, params: Params<typeof Passed>) { return this.use(params.plain); }
}

const Daily = z.object({ token: secret.default("") });
@dag({ id: "daily", params: Daily, schedule: "0 0 1 1 *" })
export class Yearly {
  @task() use(token: string) { return reversed(token); }
  flow(this: Flow<Yearly>, params: Params<typeof Daily>) { return this.use(params.token); }
}

const Echoed = z.object({ token: secret, note: z.string(), id: z.coerce.bigint() });
@dag({ id: "echo", params: Echoed })
export class Echo {
  @task() async echo() {
    console.log(context().params);
    const { token, id } = context(Echoed).params;
    return { text: \`is \${token} \${await variable.get("v299")}\`, bytes: Buffer.from(token), id, next: id + 1n };
  }
  flow(this: Flow<Echo>) { return this.echo(); }
}

@dag({ id: "ask" })
export class Ask {
  @task() text() { return variable.get("v1"); }
  flow(this: Flow<Ask>) { approval("approval", { prompt: this.text() }); }
}

@dag({ id: "source" })
export class Source {
  @task({ outlets: ["rows"] }) async read() {
    const { TASKFLOW_VAR_TOKEN, TASKFLOW_CONN_DB, TASKFLOW_VAR_PASSWORD } = process.env;
    if (TASKFLOW_CONN_DB) context().attach("rows", TASKFLOW_CONN_DB);
    if (TASKFLOW_VAR_PASSWORD) await variable.set("plain", TASKFLOW_VAR_PASSWORD);
    return TASKFLOW_VAR_TOKEN;
  }
  flow(this: Flow<Source>) { return this.read(); }
}

@dag({ id: "waiter" })
export class Waiter {
  @task() show(value: unknown) { console.log(value); }
  flow(this: Flow<Waiter>) { this.show(waitFor(Source).result); }
}

@dag({ id: "consumer", schedule: { assets: ["rows"] } })
export class Consumer {
  @task() show() { console.log(context().triggers[0]?.metadata); }
  flow(this: Flow<Consumer>) { this.show(); }
}

@dag({ id: "printer", params: Passed.partial() })
export class Printer {
  @task() async show() { console.log(context().params.plain ?? (await variable.get("plain"))); }
  flow(this: Flow<Printer>) { this.show(); }
}`;

it("gives secret params to tasks and to nobody else, and masks known secrets in values", async () => {
  const project = createProject(
    { "dags/a.ts": DAGS, "taskflow.config.ts": 'export default { baseUrl: "https://example.com/" };' },
    WITH_TOKEN,
  );
  const server = await startServe(project);
  const variables = Array.from({ length: 300 }, (_, n) => [`v${n}`, { value: `HUSH-v${n}`, secret: true }]);
  await server.call("importVariables", { variables: Object.fromEntries(variables) });

  const parent = await server.ended(await server.trigger("parent", { token: "HUSH-1", db: { keys: ["HUSH-2"] } }));
  expect(parent).toMatchObject({
    params: { token: "***", db: { keys: ["***"] }, note: "" },
    result: { used: ["1-HSUH", "1-HSUH"], each: ["2-HSUH"], token: "***", child: "1-HSUH" },
  });
  await expect(server.trigger("parent", { token: "HUSH-bad" })).rejects.toThrow("params.token: *** is bad");
  await expect(server.trigger("parent", { token: "***" })).rejects.toThrow("Give its value");

  await server.call("startBackfill", {
    dagId: "daily",
    from: "2020-01-01",
    to: "2020-01-01",
    params: { token: "HUSH-3" },
  });
  const backfilled = async () => (await server.runsOf("daily")).find(({ kind }) => kind === "backfill")?.result;
  await expect.poll(backfilled).toBe("3-HSUH");
  await expect.poll(() => readFileSync(path.join(project.root, "events"), "utf8")).toContain('"token":"***"');
  expect(readFileSync(path.join(project.root, "events"), "utf8")).toContain('"logUrl":"https://example.com/runs/');

  const files = readdirSync(path.join(project.root, ".taskflow"), { recursive: true, withFileTypes: true });
  const stored = files.filter((file) => file.isFile()).map((file) => path.join(file.parentPath, file.name));
  expect(stored.filter((file) => readFileSync(file).includes("HUSH"))).toEqual([]);

  const echo = await server.trigger("echo", { token: "HUSH-4", note: "a HUSH-v298", id: 1234567890123456789n });
  expect(await server.ended(echo)).toMatchObject({
    params: { token: "***", note: "a ***", id: "1234567890123456789" },
    result: { text: "is *** ***", bytes: "***", next: "1234567890123456790" },
  });
  const exact = await createClient({ url: server.url, token: server.token }).result(echo);
  expect(exact).toMatchObject({ text: "is HUSH-4 HUSH-v299" });
  expect((await project.taskflow("xcom", "get", echo, "echo")).stdout).toContain("is *** ***");
  await project.taskflow("variables", "set", "next_token", "page-2", "--no-secret");
  expect(await server.call("getVariable", { key: "next_token" })).toMatchObject({ value: "page-2", declared: true });
  const ask = await server.trigger("ask");
  await expect.poll(async () => (await server.call("listApprovals", {})).items).toMatchObject([{ prompt: "***" }]);

  const { token } = await server.call("createToken", { name: "viewer", role: "read" });
  const child = (await server.runsOf("child"))[0]!.runId;
  for (const read of [
    "runs",
    "xcoms",
    "audit",
    "backfills",
    "variables",
    "variables-export",
    "dags/echo/grid",

    `runs/${echo}?format=encoded`,
    `runs/${echo}/result?format=encoded`,
    `runs/${echo}/tasks/echo/xcom?format=encoded`,
    `runs/${echo}/tasks/echo/log/text`,
    `runs/${child}/tasks/use/log/text`,
    `runs/${parent.runId}/tasks/use`,
    `runs/${ask}`,
    `runs/${ask}/why`,
    `runs/${ask}/tasks/approval`,
  ]) {
    const response = await server.request(`/api/v1/${read}`, { headers: { authorization: `Bearer ${token}` } });
    expect([read, response.status, await response.text()]).toEqual([
      read,
      200,
      expect.not.stringMatching(/HUSH|SFVTSC/),
    ]);
  }

  // Each secret is stored by another process, after the server's own have learnt those of the store.
  const printed = async (runId: string) => {
    await server.ended(runId);
    return (await (await server.request(`/api/v1/runs/${runId}/tasks/show/log/text`)).text()).trim();
  };
  const produce = async (setting: string): Promise<string> => {
    project.write({ ".env": setting });
    return (await project.json("run", "source")).runId;
  };
  await produce("TASKFLOW_CONN_DB=mysql://me:HUSH-5@db");
  await expect.poll(() => server.runsOf("consumer")).toHaveLength(1);
  expect.soft(await printed((await server.runsOf("consumer"))[0]!.runId)).toBe("mysql://me:***@db");
  expect.soft((await server.call("listAssetEvents", {})).items).toMatchObject([{ metadata: "mysql://me:***@db" }]);
  await server.call("pauseDag", { dagId: "consumer" });
  const { logicalDate } = await server.call("getRun", { runId: await produce("TASKFLOW_VAR_TOKEN=HUSH-6") });
  expect.soft(await printed((await server.call("triggerRun", { dagId: "waiter", logicalDate })).runId)).toBe("***");
  await produce("TASKFLOW_VAR_PASSWORD=HUSH-7");
  expect.soft(await printed(await server.trigger("printer"))).toBe("***");
  await server.call("setVariable", { key: "new_token", value: "HUSH-8" });
  expect.soft(await printed(await server.trigger("printer", { plain: "HUSH-8" }))).toBe("***");

  expect(server.output.stdout + server.output.stderr).not.toContain("HUSH");
  await server.stop();
});

it("masks a secret param in the other runs that a task passes it to", async () => {
  const dags = `
    import { context, dag, task, triggerDag, variable, waitFor, type Flow } from "taskflow-ts";
    import { z } from "zod";
    const Given = z.object({ tokens: z.array(z.string()).meta({ secret: true }).default([]) });
    const token = (at: number) => context(Given).params.tokens[at];
    @dag({ id: "source", params: Given }) export class Source {
      @task() result() { return "is " + token(0); }
      @task() param() { return "is " + token(1); }
      @task({ outlets: ["rows"] }) async others() {
        context().attach("rows", "is " + token(2));
        await variable.set("plain", "is " + token(3));
      }
      flow(this: Flow<Source>) {
        this.others();
        triggerDag("child", { params: { plain: this.param() }, wait: true });
        return this.result();
      }
    }
    @dag({ id: "child", params: z.object({ plain: z.string() }) }) export class Child {
      @task() show() { console.log(context().params.plain); }
      flow(this: Flow<Child>) { this.show(); }
    }
    @dag({ id: "consumer", schedule: { assets: ["rows"] } }) export class Consumer {
      @task() show() { console.log(context().triggers[0]!.metadata); return context().triggers[0]!.metadata; }
      flow(this: Flow<Consumer>) { return this.show(); }
    }
    @dag({ id: "waiter" }) export class Waiter {
      @task() async show(value: unknown) { console.log(value, await variable.get("plain")); return "an idle task"; }
      flow(this: Flow<Waiter>) { return this.show(waitFor(Source).result); }
    }`;
  const project = createProject({ "dags/dags.ts": dags }, WITH_TOKEN);
  const server = await startServe(project);
  const read = async (path: string) => (await server.request(`/api/v1/${path}`)).text();
  const printed = async (dagId: string) => {
    await expect.poll(() => server.runsOf(dagId)).toHaveLength(1);
    const { runId } = await server.ended((await server.runsOf(dagId))[0]!.runId);
    return (await read(`runs/${runId}/tasks/show/log/text`)).trim();
  };

  // The source runs in other processes than the server's, which so never open its params.
  const params = JSON.stringify({ tokens: ["HUSH-0", "HUSH-1", "HUSH-2", "HUSH-3"] });
  const { runId } = await project.json("run", "source", "--params", params);
  const { logicalDate } = await server.call("getRun", { runId });
  await server.call("triggerRun", { dagId: "waiter", logicalDate });
  expect.soft(await printed("waiter")).toBe("is *** is ***");
  expect.soft(await printed("consumer")).toBe("is ***");
  expect.soft(await printed("child")).toBe("is ***");
  for (const path of ["runs", "xcoms", "variables"]) expect.soft(await read(path), path).not.toContain("HUSH");

  // No task passes "idle" on, so it is no secret where another run happens to have that word.
  await server.ended(await server.trigger("source", { tokens: ["", "", "", "", "idle"] }));
  const later = await server.call("triggerRun", { dagId: "waiter", logicalDate });
  expect(await server.ended(later.runId)).toMatchObject({ result: "an idle task" });
  await server.stop();
});

describeOnBothDatabases("a change of the key", (newStore) => {
  it("leaves no secret param under the old one, and a resumed run keeps its child", async () => {
    const dags = `
      import { existsSync } from "node:fs";
      import { approval, chain, dag, task, triggerDag, type Flow, type Params } from "taskflow-ts";
      import { z } from "zod";
      const Given = z.object({ token: z.string().meta({ secret: true }) });
      @dag({ id: "child", params: Given }) export class Child {
        @task() size(token: string) { if (!existsSync("fixed")) throw new Error("not yet"); return token.length; }
        flow(this: Flow<Child>, { token }: Params<typeof Given>) { return { size: this.size(token), token }; }
      }
      @dag({ id: "parent", params: Given }) export class Parent {
        flow({ token }: Params<typeof Given>) { return triggerDag("child", { params: { token }, wait: true }); }
      }
      @dag({ id: "held", params: Given }) export class Held {
        flow({ token }: Params<typeof Given>) {
          const child = triggerDag("child", { params: { token }, wait: true });
          chain(approval("go", { prompt: "Go?" }), child);
          return child;
        }
      }`;
    const env: Record<string, string> = { ...(await newStore()), ...WITH_TOKEN };
    const project = createProject({ "dags/dags.ts": dags }, env);
    const server = await startServe(project);
    const run = async () => server.ended(await server.trigger("parent", { token: "hush" }));
    const db = await openDatabase(env.TASKFLOW_DATABASE_URL ?? path.join(project.root, ".taskflow/taskflow.db"));
    onTestFinished(() => db.close());
    const keyIds = async () => {
      const rows = await Promise.all(["runs", "instances"].map((table) => db.all(`SELECT * FROM ${table}`)));
      return [...new Set(JSON.stringify(rows).match(/(?<=")[\da-f]{16}(?=\\")/g))];
    };

    const failed = await run();
    project.write({ fixed: "" });
    await run();
    const [old] = await keyIds();
    const held = await server.trigger("held", { token: "hush" });
    await server.reaches(held, "go", "waiting");
    await project.json("store", "rotate-key");
    await server.call("approveTask", { runId: held, taskId: "go" });
    expect(await server.ended(held)).toMatchObject({ result: { result: { size: 4, token: "***" } } });
    await run();
    await expect.poll(keyIds).toEqual([expect.not.stringMatching(old!)]);
    expect(await project.json("resume", failed.runId)).toMatchObject({ result: { result: { size: 4 } } });
    expect(await server.runsOf("child")).toHaveLength(4);
  });
});
