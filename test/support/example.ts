import { cpSync } from "node:fs";
import path from "node:path";
import { installationRoot } from "./installation.js";
import { createProject } from "./project.js";

/** A project with the files of a folder of `examples/`, without what running it there has left. */
export function copyExample(name: string, env: Record<string, string> = {}) {
  const project = createProject({}, env);
  const filter = (file: string) => ![".taskflow", "out"].includes(path.basename(file));
  cpSync(path.join(installationRoot, "examples", name), project.root, { recursive: true, filter });
  return project;
}
