/** Which Python runs a file. */
import { existsSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import { logOutput, runProgram } from "../program.js";
import type { Launch } from "./interpreter.js";

/** The start of a script's inline metadata, as PEP 723 has it. */
const DECLARATION = /^\uFEFF?# \/\/\/ script\r?$/m;

export async function chooseInterpreter(
  file: string,
  named: string | undefined,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<Launch> {
  const declaration = named === undefined ? DECLARATION.exec(readFileSync(file, "utf8"))?.[0] : undefined;
  if (declaration?.startsWith("\uFEFF")) {
    const fix = 'Put a blank line before "# /// script", or save the file without that mark.';
    throw new TaskflowError(
      "invalid",
      `uv cannot read what ${path.basename(file)} declares right after a byte order mark. ${fix}`,
    );
  }
  if (declaration) named = await prepareWithUv(file, env, signal);
  named ||= env.TASKFLOW_PYTHON || (existsSync(".venv/pyvenv.cfg") ? ".venv" : "python3");

  const isFolder = statSync(named, { throwIfNoEntry: false })?.isDirectory();
  // A bare name is a program on the PATH, even if the project has a folder named `python`.
  if (!named.includes("/") && !(isFolder && existsSync(path.join(named, "bin")))) return { program: named, env };
  const program = path.resolve(named, isFolder ? "bin/python" : "");
  if (!existsSync(program)) {
    const isProgram = !isFolder && /^python[\d.]*$/.test(path.basename(named));
    const fix = isProgram ? "Install it" : `Make the virtualenv with \`python3 -m venv ${named}\``;
    throw new TaskflowError("failed", `There is no Python at ${program}. ${fix}, or correct \`interpreter\`.`);
  }
  const bin = path.dirname(program);
  if (!existsSync(path.join(bin, "../pyvenv.cfg"))) return { program, env };
  // As `activate` does, so that the function finds the virtualenv's programs.
  return { program, env: { ...env, VIRTUAL_ENV: path.dirname(bin), PATH: `${bin}${path.delimiter}${env.PATH}` } };
}

/** Installs what the file declares, and gives the program of that environment. */
async function prepareWithUv(file: string, env: NodeJS.ProcessEnv, signal: AbortSignal): Promise<string> {
  const name = path.basename(file);
  const uv = async (...args: string[]): Promise<string> => {
    const options = { env: { ...env, VIRTUAL_ENV: undefined }, signal, onStderr: logOutput() };
    const missing = `${name} declares its dependencies, and uv, which installs them, is not on the PATH. Install it (pip install uv), or name an \`interpreter\` that has them.`;
    const { status, stdout, stderr } = await runProgram("uv", [...args, "--script", file], { ...options, missing });
    if (status === 0) return stdout.trim();
    throw new TaskflowError("failed", `uv could not install what ${name} declares:\n${stderr}`);
  };
  await uv("sync");
  return uv("python", "find");
}
