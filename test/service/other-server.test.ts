import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { startProxy } from "../support/loopback.js";
import { createProject } from "../support/project.js";
import { startServe, WITH_TOKEN } from "../support/serve.js";

const DAGS = `
import { approval, dag, empty, waitFor } from "taskflow-ts";
@dag({ id: "orders", schedule: "0 6 * * *", timezone: "Europe/Berlin", endDate: "2026-04-01" })
export class Orders {
  flow() { empty("loaded"); approval("gate", { prompt: "Go?" }); }
}
@dag({ id: "report" })
export class Report {
  flow() {
    const yesterday = { connection: "far", offset: "1d" } as const;
    waitFor("orders", { ...yesterday, id: "whole" });
    waitFor("orders", { ...yesterday, id: "part", task: "loaded" });
    waitFor("orders", { ...yesterday, id: "strict", failWithIt: true });
    waitFor("orders", { connection: "far", id: "no_tick", offset: "1h" });
    waitFor("unknown", { connection: "far", id: "no_dag" });
    waitFor("orders", { ...yesterday, id: "no_task", task: "unknown" });
    waitFor("orders", { connection: "revoked", id: "revoked" });
    waitFor("orders", { connection: "unset", id: "unset" });
  }
}`;

it("waits for a DAG on another server, through its outage and a restart, and shows no token", async () => {
  // The other server is the same one, behind a proxy that can be down and that adds a path prefix.
  let target: string | undefined;
  let hung: unknown[] | undefined;
  const proxy = createServer(({ url, headers: { authorization = "" } }, response) => {
    if (hung) return void hung.push(response);
    void fetch(target + url!.replace(/^.*?\/prefix/, ""), { headers: { authorization } })
      .then(async (answer) => response.writeHead(answer.status).end(await answer.text()))
      .catch(() => response.writeHead(404).end(`No backend for ${authorization}`));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void proxy.close());
  await once(proxy, "listening");
  const host = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const urlWith = (token: string) => `http://:${token}@${host}/prefix`;
  const forward = await startProxy(host, "me:pass");
  const proxyEnv = { http_proxy: `http://me:pass@${forward.host}`, no_proxy: "other.example" };
  const project = createProject(
    { "dags/both.ts": DAGS },
    { ...WITH_TOKEN, ...proxyEnv, TASKFLOW_CONN_REVOKED: urlWith("revoked-token") },
  );
  let server = await startServe(project);
  await server.call("setConnection", { id: "far", url: urlWith(server.token) });
  const { runId } = await server.call("triggerRun", { dagId: "report", logicalDate: "2026-03-29T04:00:00Z" });
  const why = async () => JSON.stringify(await server.call("why", { runId }));
  await expect.poll(why).toContain("That server cannot be asked now, and will be again: it answered with status 404.");
  expect(forward.seen.join()).toContain(`GET http://${host}/prefix/api/v1/dags/orders/awaited`);
  const duringOutage = await why();
  expect((await server.call("getPool", { name: "default_pool" })).used).toBe(0);

  await server.stop("SIGKILL");
  server = await startServe(project);
  target = server.url;
  await expect.poll(why).toContain("for 2026-03-28T05:00:00.000Z, which does not exist yet.");
  const other = (await server.call("triggerRun", { dagId: "orders", logicalDate: "2026-03-28T05:00:00Z" })).runId;
  await server.reaches(other, "gate", "waiting");
  await server.call("approveTask", { runId: other, taskId: "gate", approved: false });
  await server.reaches(runId, "strict", "failed");
  await server.call("markTask", { runId: other, taskId: "gate", state: "success" });

  const run = await server.ended(runId);
  const tasks = await Promise.all(run.tasks!.map(({ id }) => server.call("getInstance", { runId, taskId: id })));
  expect(Object.fromEntries(tasks.map(({ id, state, error }) => [id, error?.message ?? state]))).toEqual({
    whole: "success",
    part: "success",
    strict: expect.stringContaining(`${other} of "orders" ended as failed`),
    no_tick: expect.stringContaining("no tick of its schedule names that date"),
    no_dag: expect.stringContaining('There is no DAG "unknown"'),
    no_task: expect.stringContaining('has no task "unknown"'),
    revoked: expect.stringContaining('The server of connection "revoked" refused'),
    unset: expect.stringContaining('Connection "unset" is not set'),
  });
  expect(JSON.stringify([tasks, duringOutage, server.output])).not.toMatch(/token-of-the-tests|revoked-token/);

  // It stops without waiting for the requests to time out.
  hung = [];
  const last = await server.trigger("report");
  await expect.poll(() => hung.length).toBeGreaterThan(0);
  expect((await server.stop()).exitCode).toBe(0);
  expect((await project.taskflow("why", last)).stdout).toMatch(/^(?![^]*cannot be asked)[^]*whole is waiting/);
});
