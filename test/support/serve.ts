import { routes } from "@taskflow/server/api/routes";
import type { Input, Operation, Output } from "@taskflow/server/api/types";
import { createTransport } from "@taskflow/server/client/transport";
import { isFinal } from "@taskflow/sdk/states";
import { afterAll, expect } from "vitest";
import type { Project } from "./project.js";

/** Give a project this environment, and its server takes this token. */
export const WITH_TOKEN = { TASKFLOW_TOKEN: "token-of-the-tests" };

const running = new Set<ReturnType<Project["taskflow"]>>();
afterAll(async () => {
  for (const child of running) child.kill("SIGKILL");
  await Promise.all(running);
});

/** Starts `taskflow serve` (or the command given) on a free port. It is killed after the file's tests, if still there. */
export async function startServe(project: Project, ...command: string[]) {
  const child = project.taskflow(...(command.length > 0 ? command : ["serve"]), "--port", "0");
  running.add(child);
  const output = { stdout: "", stderr: "" };
  child.stderr.on("data", (chunk) => (output.stderr += chunk));
  const url = await new Promise<string>((resolve, reject) => {
    child.stdout.on("data", (chunk) => {
      const found = /Taskflow is at (\S+)\n/.exec((output.stdout += chunk));
      if (found) resolve(found[1]!);
    });
    void child.then(() => reject(new Error(`The server ended before it listened:\n${output.stderr}`)));
  });
  const token = WITH_TOKEN.TASKFLOW_TOKEN;
  const transport = createTransport(url, token);

  /** Calls an operation, and checks that the answer is exactly what the OpenAPI document promises. */
  async function call<Name extends Operation>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    const answer = await transport.call(name, input);
    expect(routes[name].response.parse(answer)).toEqual(answer);
    return answer;
  }

  return {
    url,
    token,
    child,
    output,
    call,
    stream: transport.stream,
    /** A plain request, with the token unless the headers have another. */
    request: (path: string, init: Omit<RequestInit, "headers"> & { headers?: Record<string, string> } = {}) =>
      fetch(url + path, { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } }),
    trigger: async (dagId: string, params?: unknown) => (await call("triggerRun", { dagId, params })).runId,
    /** The run with its instances, once it has ended. */
    async ended(runId: string) {
      for (;;) {
        const run = await call("getRun", { runId, wait: 30 });
        if (isFinal(run.state)) return run;
      }
    },
    /** Resolves once a task, mapped or not, shows this state. */
    async reaches(runId: string, taskId: string, state: string) {
      const current = async () => (await call("listRunTasks", { runId })).items.find(({ id }) => id === taskId)?.state;
      await expect.poll(current).toBe(state);
    },
    runsOf: async (dagId: string) => (await call("listRuns", { dagId, limit: 1000 })).items.reverse(),
    /** Sends a signal, and resolves with how the process ended. */
    async stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return child;
    },
  };
}

export type Serve = Awaited<ReturnType<typeof startServe>>;
