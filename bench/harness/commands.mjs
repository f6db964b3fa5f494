// Times Taskflow through its command line and its API.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { cpuSeconds } from "./usage.mjs";

/** The seconds that `work` takes, and the CPU seconds of this process and those that end meanwhile. */
export async function timed(work) {
  const [start, before] = [performance.now(), cpuSeconds([process.pid])];
  await work();
  return { seconds: (performance.now() - start) / 1000, cpu: cpuSeconds([process.pid]) - before };
}

export const runArguments = (dagId, params = {}) => [
  "run",
  dagId,
  "--manifest=build",
  `--params=${JSON.stringify(params)}`,
  "--json",
];

/** Times the whole of a `taskflow run` on a store that exists, and checks the result. */
export async function timeRun(project, dagId, params, expected, env) {
  let stdout;
  const time = await timed(async () => ({ stdout } = await project.taskflow(runArguments(dagId, params), env).ended()));
  assert.deepEqual(JSON.parse(stdout).result, expected);
  return time;
}

/** Starts `taskflow serve` on a free port. `call` gives the JSON of an API path, with a body by POST. */
export async function serve(project, defer, env) {
  const token = randomUUID();
  const server = project.taskflow(["serve", "--manifest=build", "--port=0"], { ...env, TASKFLOW_TOKEN: token });
  defer(() => server.stop());
  const [, url] = await server.prints(/Taskflow is at (\S+)\n/);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  async function call(path, body) {
    const post = body && { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`${url}/api/v1${path}`, { headers, ...post });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response.json();
  }
  return { pid: server.pid, call, env: { TASKFLOW_URL: url, TASKFLOW_TOKEN: token } };
}
