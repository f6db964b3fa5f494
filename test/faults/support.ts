import fs from "node:fs";
import path from "node:path";
import { createProject, type Project } from "../support/project.js";

/** A project whose only DAG file is this fixture. */
export function projectOf(fixture: string, env: Record<string, string> = {}) {
  const source = fs.readFileSync(path.join(import.meta.dirname, "fixtures", fixture), "utf8");
  return createProject({ [`dags/${fixture}`]: source }, env);
}

/** The lines that the project's tasks appended to a file. */
export function linesOf({ root }: Project, file: string) {
  return fs.readFileSync(path.join(root, file), "utf8").trim().split("\n");
}
