// Installs Taskflow as a user would, and makes projects that use it.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { exec, start } from "./processes.mjs";
import { newFolder, remove } from "./scratch.mjs";

export const benchRoot = fileURLToPath(new URL("..", import.meta.url));
const checkoutRoot = path.dirname(benchRoot);

export const npm = (cwd, ...args) =>
  execFileSync("npm", [...args, "--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error"], {
    cwd,
    encoding: "utf8",
  });

export async function installProduct({ checkout }) {
  const root = newFolder("product");
  const installed = (name) => path.join(root, "node_modules", name);
  writeFileSync(path.join(root, "package.json"), '{ "type": "module" }');
  if (checkout) {
    mkdirSync(installed(""));
    symlinkSync(checkoutRoot, installed("taskflow-ts"));
    for (const name of ["zod", "@photostructure"])
      symlinkSync(path.join(checkoutRoot, "node_modules", name), installed(name));
  } else {
    console.error("Packing and installing Taskflow");
    const tarball = npm(checkoutRoot, "pack", "--pack-destination", root).trim().split("\n").at(-1);
    npm(root, "install", `./${tarball}`);
  }
  const cli = [process.execPath, installed("taskflow-ts/dist/taskflow.js")];
  return { cli, project: (name, files) => createProject(newFolder(name, root), cli, name, files) };
}

/** A project with the drivers, the files of `bench/projects/<name>` and those given. */
function createProject(cwd, cli, name, files = {}) {
  const write = (more) => {
    for (const [file, text] of Object.entries(more)) {
      mkdirSync(path.dirname(path.join(cwd, file)), { recursive: true });
      writeFileSync(path.join(cwd, file), text);
    }
  };
  const sources = path.join(benchRoot, "projects", name);
  if (existsSync(sources)) cpSync(sources, cwd, { recursive: true });
  cpSync(path.join(benchRoot, "drivers"), path.join(cwd, "drivers"), { recursive: true });
  write({ "package.json": '{ "type": "module" }', ...files });
  const taskflow = (args, env) => start([...cli, ...args], { cwd, env });
  return {
    cwd,
    write,
    taskflow,
    /** Builds into `build/`, apart from the store. */
    build: () => taskflow(["build", "--out", "build"]).ended(),
    /** Removes the store, with its logs and blobs. */
    reset: () => remove(path.join(cwd, ".taskflow")),
    /** Runs a script of `drivers/`, and parses what it prints. */
    async drive(script, args, env) {
      const command = [process.execPath, `drivers/${script}.mjs`, ...args.map(String)];
      return JSON.parse((await exec(command, { cwd, env })).stdout);
    },
  };
}
