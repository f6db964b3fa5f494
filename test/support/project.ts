import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { execa } from "execa";
import { afterAll } from "vitest";
import { commandFile, installationRoot } from "./installation.js";

const folders: string[] = [];
afterAll(() => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** An empty folder that is removed after the file's tests. */
export function temporaryFolder() {
  const folder = realpathSync(mkdtempSync(path.join(tmpdir(), "taskflow-test-")));
  folders.push(folder);
  return folder;
}

/** A user's project with these files, in which this checkout's build is installed. */
export function createProject(files: Record<string, string> = {}, env: Record<string, string> = {}) {
  const root = temporaryFolder();
  const write = (more: Record<string, string>) => {
    for (const [name, text] of Object.entries(more)) {
      mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
      writeFileSync(path.join(root, name), text);
    }
  };
  write({ "package.json": '{ "type": "module" }', ...files });
  mkdirSync(path.join(root, "node_modules"), { recursive: true });
  symlinkSync(installationRoot, path.join(root, "node_modules/taskflow-ts"));
  symlinkSync(path.join(installationRoot, "node_modules/zod"), path.join(root, "node_modules/zod"));

  /** Starts the command. Await it for `exitCode`, `stdout` and `stderr`; a failure does not throw. */
  const taskflow = (...args: string[]) =>
    execa(process.execPath, [commandFile, ...args], {
      cwd: root,
      env,
      reject: false,
    });
  /** Runs the command with `--json` and parses what it prints. */
  const json = async (...args: string[]) => {
    const { stdout, stderr } = await taskflow(...args, "--json");
    if (stdout === "") throw new Error(`taskflow ${args.join(" ")} printed no JSON:\n${stderr}`);
    return JSON.parse(stdout);
  };
  return { root, write, taskflow, json };
}

export type Project = ReturnType<typeof createProject>;
