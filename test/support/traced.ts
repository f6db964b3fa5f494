import { existsSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished } from "vitest";
import { createProject, temporaryFolder } from "./project.js";

const TRACE = `
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { context, type CallbackEvent } from "taskflow-ts";

const folder = () => process.env.TRACE_FOLDER!;
const write = (line: object) => appendFileSync(folder() + "/trace", JSON.stringify(line) + "\\n");

/** Notes a step of the running attempt. */
export function trace(what: string) {
  const { runId, taskId, mapIndex, attempt } = context();
  write({ what, runId, name: [taskId, ...mapIndex].join("/"), attempt, pid: process.pid, cwd: process.cwd() });
}

/** A callback that notes its event. */
export function heard({ type, runId, taskId = "", mapIndex = [], attempt, eventId, error }: CallbackEvent) {
  write({ what: type, runId, name: [taskId, ...mapIndex].join("/"), attempt, eventId, error: error?.message });
}

export const isOpen = (gate: string) => existsSync(folder() + "/" + gate);

/** Notes the start, waits until the test opens the gate or for a number of milliseconds, and notes the end. */
export async function hold(gate: string | number) {
  trace("start");
  if (typeof gate === "number") await sleep(gate);
  else while (!isOpen(gate)) await sleep(10, null, { signal: context().signal });
  trace("end");
}
`;

const HEADER = `
import { approval, chain, context, dag, fail, notYet, skip, task, taskGroup, type Flow, type Params, type XComArg } from "taskflow-ts";
import { z } from "zod";
import { heard, hold, isOpen, trace } from "../trace.js";
const range = (n: number) => Array.from({ length: n }, (_, i) => i);
`;

export interface Step {
  what: string;
  runId: string;
  /** The task's id and its map index, between slashes. */
  name: string;
  attempt: number;
  pid: number;
  cwd: string;
  eventId?: string;
  error?: string;
}

/** A project whose DAGs tell the test what they do, through `trace`, `heard` and `hold`, and wait for its gates. */
export function tracedProject(
  dags: string,
  { config = "{}", env = {} }: { config?: string; env?: Record<string, string> } = {},
) {
  const folder = temporaryFolder();
  const environment = { ...env, TRACE_FOLDER: folder };
  const project = createProject(
    {
      "trace.ts": TRACE,
      "dags/dags.ts": HEADER + dags,
      "taskflow.config.ts": `import { defineConfig } from "taskflow-ts";\nimport { heard } from "./trace.js";\nexport default defineConfig(${config});`,
    },
    environment,
  );
  const file = path.join(folder, "trace");
  const steps = (what?: string): Step[] =>
    (existsSync(file) ? readFileSync(file, "utf8") : "")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line) as Step)
      .filter((step) => what === undefined || step.what === what);
  const names = (what: string) => steps(what).map(({ name }) => name);

  return {
    ...project,
    environment,
    traceFile: file,
    steps,
    names,
    rewrite: (source: string) => project.write({ "dags/dags.ts": HEADER + source }),
    open: (gate: string) => writeFileSync(path.join(folder, gate), ""),
    /** Starts a command that is killed at the test's end. */
    start(...args: string[]) {
      const child = project.taskflow(...args);
      onTestFinished(async () => {
        child.kill("SIGKILL");
        await child;
      });
      return child;
    },
    /** The step, once it has been noted that many times. */
    async reached(what: string, name: string, times = 1) {
      const found = () => steps(what).filter((step) => step.name === name);
      await expect.poll(() => found().length).toBeGreaterThanOrEqual(times);
      return found()[times - 1]!;
    },
    /** The most that was held at once between `start` and `end` steps. */
    peak(weight: (step: Step) => number = () => 1) {
      let [held, most] = [0, 0];
      for (const step of steps()) {
        if (step.what === "start") most = Math.max(most, (held += weight(step)));
        if (step.what === "end") held -= weight(step);
      }
      return most;
    },
    why: async (...args: string[]) => (await project.taskflow("why", ...args)).stdout,
  };
}
