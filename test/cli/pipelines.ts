import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { expect } from "vitest";
import { createProject } from "../support/project.js";

export const pipelines = readFileSync(new URL("fixtures/pipelines.ts", import.meta.url), "utf8");

/** A project with the DAGs of `fixtures/pipelines.ts`. */
export function pipelinesProject() {
  const project = createProject({ "dags/pipelines.ts": pipelines });

  /** Starts a command, and keeps what it has printed so far. */
  const start = (...args: string[]) => {
    const command = project.taskflow(...args);
    let text = "";
    for (const stream of [command.stdout, command.stderr]) stream.on("data", (chunk) => (text += chunk));
    const printed = async (pattern: RegExp) => {
      await expect.poll(() => text).toMatch(pattern);
      return pattern.exec(text)!;
    };
    return { command, printed };
  };
  const startRun = async (dagId: string) => {
    const started = start("run", dagId, "--json");
    return { ...started, runId: (await started.printed(/Run (\w+) of/))[1]! };
  };
  const appears = (file: string) => expect.poll(() => existsSync(path.join(project.root, file))).toBe(true);
  return { ...project, start, startRun, appears };
}
