import path from "node:path";
import { createClient, RunFailedError } from "@taskflow/server/entries/client";
import { execa } from "execa";
import { beforeAll, expect, it } from "vitest";
import { installationRoot } from "../support/installation.js";
import type { Project } from "../support/project.js";
import { type Serve, startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

let project: Project;
let server: Serve;
beforeAll(async () => {
  project = serviceProject("basics");
  server = await startServe(project);
});

it("carries rich values both ways", async () => {
  const since = new Date("2024-05-06T07:08:09Z");
  expect(await createClient(server).run("rich", { since, padding: 50_000 })).toEqual({
    since,
    map: new Map([["a", 1n]]),
    set: new Set([1]),
    bytes: Uint8Array.of(1, 2),
    pad: "x".repeat(50_000),
  });
});

it("rejects with the run that failed, the fields that are wrong, or the signal's reason", async () => {
  const client = createClient(server);
  const failure = await client.run("flaky").catch((error: unknown) => error);
  expect(failure).toBeInstanceOf(RunFailedError);
  expect(failure).toMatchObject({ run: { dagId: "flaky", state: "failed" } });
  await expect(client.run("greet", {})).rejects.toMatchObject({ status: 400, issues: [{ field: "params.user" }] });
  const { runId } = await client.trigger("held");
  await expect(client.wait(runId, { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({ name: "TimeoutError" });
  await client.call("cancelRun", { runId });
  await expect(client.result(runId)).rejects.toThrow("was cancelled");
});

it("works from the package, with its address and token in the environment", async () => {
  const script = `const { createClient } = require("taskflow-ts/client");
    createClient().run("greet", { user: "kk" }).then(console.log);`;
  const env = { TASKFLOW_URL: server.url, TASKFLOW_TOKEN: server.token };
  const { stdout } = await execa(process.execPath, ["--input-type=commonjs", "-e", script], { cwd: project.root, env });
  expect(stdout).toBe("kk0+kk1");
});

it("is typed by the build's generated types, without the server's libraries", async () => {
  project.write({
    "caller.ts": `
      import { createClient } from "taskflow-ts/client";
      const client = createClient();
      const greeting: string = await client.run("greet", { user: "kk" });
      const since: Date = (await client.run("rich")).since;
      const state: "queued" | "running" | "success" | "failed" | "cancelled" = (await client.call("getRun", { runId: "" })).state;
      // @ts-expect-error: there is no such DAG
      await client.run("gret", { user: "kk" });
      // @ts-expect-error: user is required
      await client.run("greet");
      // @ts-expect-error: user is a string
      await client.trigger("greet", { user: 1 });
      // @ts-expect-error: the result is a string
      const wrong: number = await client.run("greet", { user: "kk" });
      // @ts-expect-error: runId is required
      await client.call("getRun", {});`,
  });
  const options = "--noEmit --strict --module nodenext --target es2023 --listFiles".split(" ");
  const tsc = path.join(installationRoot, "node_modules/typescript/bin/tsc");
  const files = ["caller.ts", ".taskflow/build/types.d.ts"];
  const { stdout, exitCode } = await execa(process.execPath, [tsc, ...options, ...files], {
    cwd: project.root,
    reject: false,
  });
  expect(stdout).not.toMatch(/error TS|\/(hono|pino)\//);
  expect(exitCode).toBe(0);
});
