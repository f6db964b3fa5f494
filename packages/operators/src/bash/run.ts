import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { TaskflowError } from "@taskflow/sdk/errors";
import { findScope } from "@taskflow/sdk/scope";
import { skip } from "@taskflow/sdk/signals";
import { abortSignal } from "../abort.js";
import { mask } from "../masking.js";
import { argumentsToFragment, renderText, renderValue } from "../template/template.js";
import { BashError, type BashOptions } from "./bash.js";
import { bindScript } from "./bind.js";
import { signalTree } from "./process-tree.js";

const SKIP_STATUS = 99;
const LONGEST_RESULT = 64 * 1024 * 1024;
const STDERR_KEPT = 64 * 1024;
const STDERR_LINES = 10;
/** Milliseconds between SIGTERM and SIGKILL. */
const GRACE = 1000;
/** Values arrive on a pipe: the environment limits their size, hands them to every child and shows them to `ps`. */
const READ_VALUES = 'eval "$(command -p cat <&3)" || exit; exec 3<&-; ';

/** Keeps the last line of a stream, or all of it. */
class Result {
  private text = "";
  private tooLong = false;
  private lineEnded = false;

  constructor(private readonly all: boolean) {}

  add(chunk: string): void {
    const cut = this.all || chunk.length < 2 ? -1 : chunk.lastIndexOf("\n", chunk.length - 2);
    if (cut >= 0 || (!this.all && this.lineEnded)) [this.text, this.tooLong] = ["", false];
    this.lineEnded = chunk.endsWith("\n");
    this.tooLong ||= this.text.length + chunk.length > LONGEST_RESULT;
    if (!this.tooLong) this.text += chunk.slice(cut + 1);
  }

  read(): string {
    if (!this.tooLong) return this.text.replace(/\r?\n$/, "");
    throw new TaskflowError("failed", "The command's result is larger than 64 MiB. Send its output to a file.");
  }
}

async function environment(given: BashOptions["env"] = {}): Promise<NodeJS.ProcessEnv> {
  const env: NodeJS.ProcessEnv = {};
  for (const [name, value] of Object.entries(given)) {
    env[name] = value === undefined ? undefined : await renderValue(value);
    if (!/^[^=\0]+$/.test(name) || env[name]?.includes("\0")) {
      throw new TaskflowError(
        "invalid",
        `bash cannot set ${JSON.stringify(name)}: a name holds no "=", and neither it nor a value a NUL character.`,
      );
    }
  }
  return env;
}

async function workingFolder(given: BashOptions["cwd"]): Promise<string | undefined> {
  const cwd = given === undefined ? undefined : await renderText(given);
  if (cwd === undefined || statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return cwd;
  throw new TaskflowError(
    "invalid",
    `bash cannot run in "${cwd}", which is not a folder. Create it, or correct \`cwd\`.`,
  );
}

/** Waits until the script and its output have ended. If `signal` aborts, it ends them first and throws. */
async function finished(child: ChildProcess, signal: AbortSignal): Promise<void> {
  const closed = once(child, "close");
  try {
    await once(child, "close", { signal }).then(() => closed);
  } catch (error) {
    if (!signal.aborted) return closed.then(() => {}, startFailure);
    const running = child.pid !== undefined && child.exitCode === null && child.signalCode === null;
    const tree = signalTree(running ? [child.pid as number] : [], "SIGTERM");
    await once(child, "close", { signal: AbortSignal.timeout(GRACE) }).catch(() => {});
    signalTree(tree, "SIGKILL");
    for (const stream of child.stdio) stream?.destroy();
    throw signal.reason ?? error;
  }
}

function startFailure(error: NodeJS.ErrnoException): never {
  const fix =
    error.code === "E2BIG"
      ? "Put the script in a file, or pass large `env` values as ${value}."
      : "Install bash, and keep it on the PATH.";
  throw new TaskflowError("failed", `bash could not start (${error.code}). ${fix}`);
}

/** Runs the command that `first` and `values` spell, and gives its result. */
export async function runBash(options: BashOptions, first: unknown, values: readonly unknown[]): Promise<string> {
  const [added, cwd] = [await environment(options.env), await workingFolder(options.cwd)];
  const { script, assignments, shown } = bindScript(await argumentsToFragment(first, values), added);
  const env = { ...process.env, ...added };
  const scope = findScope();
  const signal = abortSignal(options.signal);
  signal.throwIfAborted();
  scope?.rendered("bash", shown);

  let child: ChildProcess;
  try {
    const args = ["--norc", "-o", "pipefail", "-c", (assignments && READ_VALUES) + script, "bash"];
    child = spawn("bash", args, { cwd, env, stdio: ["ignore", "pipe", "pipe", assignments ? "pipe" : "ignore"] });
  } catch (error) {
    startFailure(error as NodeJS.ErrnoException);
  }
  // A script with a syntax error ends without reading its values; its status tells the story.
  (child.stdio[3] as Writable | null)?.on("error", () => {}).end(assignments);

  const result = new Result(options.output === "all");
  let errors = "";
  const follow = (stream: Readable | null, console: Writable, keep: (chunk: string) => void): void => {
    stream?.setEncoding("utf8").on("data", (chunk: string) => {
      (scope ?? console).write(chunk);
      keep(chunk);
    });
  };
  follow(child.stdout, process.stdout, (chunk) => result.add(chunk));
  follow(child.stderr, process.stderr, (chunk) => (errors = errors.slice(-STDERR_KEPT) + chunk));
  await finished(child, signal);

  if (child.exitCode === 0) return result.read();
  if (child.exitCode === SKIP_STATUS) skip(`The command exited with status ${SKIP_STATUS}.`);
  const tail = mask(errors).trimEnd().split("\n").slice(-STDERR_LINES).join("\n").slice(-2000);
  throw new BashError(child.exitCode, child.signalCode, tail);
}
