import { spawn, type ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { TaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import { readPipe, takePipe } from "../bash/pipes.js";
import { signalTree } from "../bash/process-tree.js";
import { mask } from "../masking.js";
import type { SERVICES, SIGNALS } from "./services.js";
import { fromLine } from "./values.js";

const BRIDGE = path.join(installationRoot, "dist/python/taskflow_bridge.py");
/** Milliseconds between SIGTERM and SIGKILL. */
const GRACE = 1000;
/** How long the output of a dead interpreter is awaited, in milliseconds. A child of it may hold the pipe open. */
const DRAIN = 200;
const LONGEST_MESSAGE = 400 * 2 ** 20;

/** A message from Python. Any but `ask` ends the call. */
export type Message =
  | { type: "ask"; service: keyof typeof SERVICES; args: unknown[] }
  | { type: "returned"; value: unknown }
  | { type: "raised"; name: string; message: string; traceback: string }
  | { type: "signal"; signal: keyof typeof SIGNALS; argument: unknown };

/** How to start an interpreter. */
export interface Launch {
  program: string;
  env: NodeJS.ProcessEnv;
}

/** One Python process, which makes one call at a time. */
export class Interpreter {
  /** Takes what it prints. What it prints between calls goes to whoever had it last. */
  onOutput: (output: Buffer) => void = () => {};
  isAlive = true;
  /** Why it is not alive, once all its output has been read. */
  private failure: Error | undefined;
  private readonly child: ChildProcess;
  private readonly channel: Socket;
  private readonly outputs: Socket[];
  private readonly gone: Promise<void>;
  /** Follows each call's output. Its first byte is a NUL, and no other is. */
  private readonly endMark: Buffer;
  /** The end of the output so far, if it may be the start of `endMark`. */
  private heldBack: Buffer = Buffer.alloc(0);
  private hasAllOutput = false;
  private lastOutput: Buffer | undefined;
  private partial = "";
  private message: Message | undefined;
  private wake: () => void = () => {};

  constructor({ program, env }: Launch) {
    const mark = `end-${Math.random()}`;
    this.endMark = Buffer.from(`\0${mark}`);
    // One pipe for both streams keeps their order.
    const pipe = takePipe();
    const end = pipe?.write ?? "pipe";
    try {
      this.child = spawn(program, ["-u", BRIDGE, mark], { env, stdio: ["ignore", end, end, "pipe"] });
    } catch (error) {
      if (pipe) readPipe(pipe).destroy();
      throw startFailure(program, error as NodeJS.ErrnoException);
    }
    const [, stdout, stderr, channel] = this.child.stdio as unknown as Socket[];
    this.outputs = pipe ? [readPipe(pipe)] : [stdout!, stderr!];
    this.outputs[0]!.on("data", (chunk: Buffer) => this.read(chunk));
    this.outputs[1]?.on("data", (chunk: Buffer) => this.print(chunk));
    // A broken channel means that the process is gone, which `gone` reports.
    this.channel = channel!.on("error", () => {}).setEncoding("latin1");
    this.channel.on("data", (chunk: string) => this.receive(chunk));
    this.gone = this.watch(program);
  }

  /** Sends a line, and gives the next message. If `signal` aborts first, it ends the process and throws. */
  async exchange(line: string, signal: AbortSignal): Promise<Message> {
    const wake = (): void => this.wake();
    signal.addEventListener("abort", wake);
    this.channel.write(line);
    while (!this.failure && !signal.aborted && !(this.message && (this.message.type === "ask" || this.hasAllOutput))) {
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    signal.removeEventListener("abort", wake);
    if (signal.aborted) await this.stop();
    signal.throwIfAborted();
    if (this.failure) throw this.failure;
    const message = this.message!;
    this.message = undefined;
    if (message.type !== "ask") [this.hasAllOutput, this.lastOutput] = [false, undefined];
    return message;
  }

  /** Whether it keeps this process alive. An idle one must not. */
  setBusy(busy: boolean): void {
    for (const handle of [this.child, this.channel, ...this.outputs]) handle[busy ? "ref" : "unref"]();
  }

  /** Ends an idle interpreter, which exits when its channel closes. */
  close(): void {
    this.channel.end();
  }

  private async stop(): Promise<void> {
    const tree = signalTree(this.isAlive && this.child.pid ? [this.child.pid] : [], "SIGTERM");
    this.close();
    await Promise.race([this.gone, sleep(GRACE, null, { ref: false })]);
    signalTree(tree, "SIGKILL");
    await this.gone;
  }

  private async watch(program: string): Promise<void> {
    const drained = Promise.all(this.outputs.map((output) => new Promise((resolve) => output.once("close", resolve))));
    const ending = await new Promise<string | Error>((resolve) => {
      this.child.on("error", (error) => resolve(startFailure(program, error)));
      this.child.on("exit", (code, signal) => resolve(describeExit(code, signal)));
    });
    this.isAlive = false;
    await Promise.race([drained, sleep(DRAIN, null, { ref: false })]);
    for (const stream of [this.channel, ...this.outputs]) stream.destroy();
    const lastLine = mask(String(this.lastOutput ?? ""))
      .trimEnd()
      .split("\n")
      .at(-1)!
      .slice(-500);
    const printed = lastLine && ` It last printed: ${lastLine}`;
    this.failure ??=
      ending instanceof Error ? ending : new TaskflowError("failed", `Python (${program}) ${ending}.${printed}`);
    this.wake();
  }

  private read(chunk: Buffer): void {
    let output = this.heldBack.length > 0 ? Buffer.concat([this.heldBack, chunk]) : chunk;
    const at = output.indexOf(this.endMark);
    if (at >= 0) {
      this.print(output.subarray(0, at));
      output = output.subarray(at + this.endMark.length);
      this.hasAllOutput = true;
      this.wake();
    }
    const nul = output.lastIndexOf(0);
    const mayBeMark = nul >= 0 && output.subarray(nul).equals(this.endMark.subarray(0, output.length - nul));
    this.heldBack = output.subarray(mayBeMark ? nul : output.length);
    this.print(mayBeMark ? output.subarray(0, nul) : output);
  }

  private print(output: Buffer): void {
    if (output.length > 0) this.onOutput((this.lastOutput = output));
  }

  /** Python writes only ASCII, and one message at a time. */
  private receive(chunk: string): void {
    if (this.failure) return;
    this.partial += chunk;
    if (this.partial.length > LONGEST_MESSAGE) {
      return this.abandon(
        "The Python function's result is larger than 400 MiB. Write it to a file and return the path.",
      );
    }
    if (!chunk.endsWith("\n")) return;
    try {
      this.message = fromLine(this.partial) as Message;
    } catch {
      return this.abandon("The Python function wrote to file descriptor 3, which Taskflow uses.");
    }
    this.partial = "";
    this.wake();
  }

  private abandon(why: string): void {
    [this.failure, this.isAlive, this.partial] = [new TaskflowError("failed", why), false, ""];
    this.child.kill("SIGKILL");
    this.wake();
  }
}

function describeExit(code: number | null, signal: NodeJS.Signals | null): string {
  if (!signal) return `exited with code ${code} before the function returned`;
  return `was killed with ${signal}${signal === "SIGKILL" ? ", by someone or because the system ran out of memory" : ""}`;
}

function startFailure(program: string, { code }: NodeJS.ErrnoException): TaskflowError {
  return new TaskflowError(
    "failed",
    `The Python interpreter "${program}" could not start (${code}). Install it, or name another program or a virtualenv's folder in \`interpreter\` or TASKFLOW_PYTHON.`,
  );
}
