import { spawn, type ChildProcess, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { TaskflowError } from "@taskflow/sdk/errors";
import { findScope } from "@taskflow/sdk/scope";
import { skip } from "@taskflow/sdk/signals";
import { abortSignal } from "../abort.js";
import { renderEnv } from "../environment.js";
import { lastLines, Result, SKIP_STATUS, STDERR_KEPT } from "../output.js";
import { argumentsToFragment, renderText } from "../template/template.js";
import { BashError, type BashOptions } from "./bash.js";
import { bindScript } from "./bind.js";
import { readPipe, takePipe } from "./pipes.js";
import { signalTree } from "./process-tree.js";

/** Milliseconds between SIGTERM and SIGKILL. */
const GRACE = 1000;
/** What bash's own `read` takes well: it reads a byte at a time, and some versions damage other characters. */
const SHORT_AND_PLAIN = /^[\t\n -~]{1,4096}$/;

/** A script with one of these words may depend on SIGTERM reaching its programs. */
const USES_SIGNALS = /\b(?:p?kill|killall|trap)\b/;

/**
 * The code that has the script and its programs ignore SIGTERM, where a supervisor sends that to every process. It is not
 * the default, since they then ignore it from each other too, and a shell that they start cannot trap it.
 */
function shield(script: string, env: SpawnOptions["env"]): string {
  return env?.TASKFLOW_BASH_SIGTERM === "ignore" && !USES_SIGNALS.test(script) ? "trap '' TERM; " : "";
}

/**
 * The code that reads the values, and what to send it. They arrive on a pipe: the environment limits their size, hands
 * them to every child and shows them to `ps`. Starting `cat` takes half as long as starting bash.
 */
function delivery(assignments: string): [code: string, input: string] {
  if (assignments === "") return ["", ""];
  return SHORT_AND_PLAIN.test(assignments)
    ? [`IFS= command read -rd '' __taskflow <&3 && eval "$__taskflow" || exit; exec 3<&-; `, `${assignments}\0`]
    : ['eval "$(command -p cat <&3)" || exit; exec 3<&-; ', assignments];
}

async function workingFolder(given: BashOptions["cwd"]): Promise<string | undefined> {
  const cwd = given === undefined ? undefined : await renderText(given);
  if (cwd === undefined || statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return cwd;
  throw new TaskflowError(
    "invalid",
    `bash cannot run in "${cwd}", which is not a folder. Create it, or correct \`cwd\`.`,
  );
}

interface Started {
  child: ChildProcess;
  /** Its stdout and stderr. */
  outputs: (Readable | null | undefined)[];
}

function start(script: string, assignments: string, options: SpawnOptions): Started {
  const [readValues, input] = delivery(assignments);
  const args = ["--norc", "-o", "pipefail", "-c", shield(script, options.env) + readValues + script, "bash"];
  const pipes = [takePipe(), takePipe()];
  const ends = pipes.map((pipe) => pipe?.write ?? "pipe");
  let child: ChildProcess;
  try {
    child = spawn("bash", args, { ...options, stdio: ["ignore", ...ends, input ? "pipe" : "ignore"] });
  } catch (error) {
    for (const pipe of pipes) if (pipe) readPipe(pipe).destroy();
    startFailure(error as NodeJS.ErrnoException);
  }
  const outputs = pipes.map((pipe, index) => (pipe ? readPipe(pipe) : (child.stdio[index + 1] as Readable | null)));
  // A script with a syntax error ends without reading its values; its status tells the story.
  (child.stdio[3] as Writable | null)?.on("error", () => {}).end(input);
  return { child, outputs };
}

/** Waits until the script and its output have ended. If `signal` aborts, it ends them first and throws. */
async function finished({ child, outputs }: Started, signal: AbortSignal): Promise<void> {
  const closed = Promise.all([child, ...outputs].flatMap((each) => (each ? [once(each, "close")] : [])));
  if (await settlesBefore(closed, signal)) return closed.then(() => {}, startFailure);
  const running = child.pid !== undefined && child.exitCode === null && child.signalCode === null;
  const tree = signalTree(running ? [child.pid as number] : [], "SIGTERM");
  await settlesBefore(closed, AbortSignal.timeout(GRACE));
  signalTree(tree, "SIGKILL");
  for (const stream of [...outputs, ...child.stdio]) stream?.destroy();
  throw signal.reason;
}

function settlesBefore(work: Promise<unknown>, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const onAbort = (): void => resolve(false);
    const onSettled = (): void => {
      signal.removeEventListener("abort", onAbort);
      resolve(true);
    };
    signal.addEventListener("abort", onAbort, { once: true });
    work.then(onSettled, onSettled);
  });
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
  const [added, cwd] = [await renderEnv("bash", options.env), await workingFolder(options.cwd)];
  const { script, assignments, shown } = bindScript(await argumentsToFragment(first, values), added, cwd);
  const env = { ...process.env, ...added };
  const scope = findScope();
  const signal = abortSignal(options.signal);
  signal.throwIfAborted();
  scope?.rendered("bash", shown);

  const { child, outputs } = start(script, assignments, { cwd, env });
  const result = new Result(options.output === "all");
  let errors = "";
  const follow = (stream: Readable | null | undefined, console: Writable, keep: (chunk: string) => void): void => {
    stream?.setEncoding("utf8").on("data", (chunk: string) => {
      (scope ?? console).write(chunk);
      keep(chunk);
    });
  };
  follow(outputs[0], process.stdout, (chunk) => result.add(chunk));
  follow(outputs[1], process.stderr, (chunk) => (errors = errors.slice(-STDERR_KEPT) + chunk));
  await finished({ child, outputs }, signal);

  if (child.exitCode === 0) return result.read();
  if (child.exitCode === SKIP_STATUS) skip(`The command exited with status ${SKIP_STATUS}.`);
  throw new BashError(child.exitCode, child.signalCode, lastLines(errors));
}
