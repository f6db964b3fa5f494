import type { Config } from "@taskflow/sdk/config";
import { TaskflowError } from "@taskflow/sdk/errors";
import { provideScope, type Scope, type TaskContext, type VariableText } from "@taskflow/sdk/scope";
import { connectionSecrets, MASK, variableSecrets } from "@taskflow/sdk/secret-rules";
import { onTestFinished } from "vitest";

interface Surroundings {
  params?: Record<string, unknown>;
  variables?: Record<string, string>;
  connections?: Record<string, string>;
  /** By `task`, `task/key` or `task[index]`. */
  xcoms?: Record<string, unknown>;
  templates?: Record<string, string>;
  config?: Config;
  /** False for a callback, which has no context. */
  inTask?: boolean;
}

/** Runs the rest of a test as if in a task, to test an operator without a worker. */
export function enterTask({
  params = {},
  connections,
  xcoms,
  templates,
  config = {},
  inTask = true,
  ...given
}: Surroundings = {}) {
  const variables = new Map<string, VariableText>(
    Object.entries(given.variables ?? {}).map(([key, text]) => [key, { text, json: false }]),
  );
  const task = { log: "", rendered: [] as string[], abort: new AbortController() };
  const secrets: string[] = [];
  const context = {
    dagId: "sales",
    runId: "run-1",
    taskId: "load",
    mapIndex: [],
    attempt: 1,
    params,
    logicalDate: new Date("2024-03-31T06:00:00Z"),
    dataInterval: { start: new Date("2024-03-30T06:00:00Z"), end: new Date("2024-03-31T06:00:00Z") },
    signal: task.abort.signal,
    xcom: {
      pull: async (from: Parameters<TaskContext["xcom"]["pull"]>[0]) =>
        xcoms?.[`${from.task}${from.key ? `/${from.key}` : ""}${from.mapIndex ? `[${from.mapIndex.join()}]` : ""}`],
    },
  } as unknown as TaskContext;
  const scope: Scope = {
    ...(inTask && { context }),
    async getVariable(key) {
      const found = variables.get(key);
      if (found) secrets.push(...variableSecrets(key, found));
      return found;
    },
    setVariable: async (key, value) => void variables.set(key, value),
    async getConnection(id) {
      const url = connections?.[id];
      if (url) secrets.push(...connectionSecrets(url));
      return url;
    },
    addSecret: (secret) => void secrets.push(secret),
    mask: (text) => secrets.reduce((masked, secret) => masked.replaceAll(secret, MASK), text),
    write: (output) => void (task.log += String(output)),
    rendered: (_title, text) => void task.rendered.push(text),
    previousSuccess: async () => null,
    readTemplate: async (file) =>
      templates?.[file] ?? Promise.reject(new TaskflowError("not_found", `No template ${file}`)),
    config: async () => config,
  };
  provideScope(() => scope);
  onTestFinished(() => provideScope(() => undefined));
  return task;
}
