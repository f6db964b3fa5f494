// Starts and times processes, and ends those that are left when the benchmark exits.
import { spawn } from "node:child_process";
import { once } from "node:events";

/** Without what would slow or steer one contender: NODE_EXTRA_CA_CERTS alone adds 35 ms to a start of Node 20. */
const PLAIN_ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(NODE_|TASKFLOW_)/.test(name)));

const running = new Set();
process.prependListener("exit", () => running.forEach((child) => child.kill("SIGQUIT")));

/** Starts `[program, ...args]`. `env` is added to a plain environment; other options go to `spawn`. */
export function start([program, ...args], { env, ...options } = {}) {
  const startedAt = performance.now();
  const child = spawn(program, args, { ...options, env: { ...PLAIN_ENV, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  running.add(child);
  const output = { stdout: "", stderr: "", firstOutput: undefined };
  const elapsed = () => (performance.now() - startedAt) / 1000;
  child.stdout.once("data", () => (output.firstOutput = elapsed()));
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  const closed = once(child, "close").then(([status, signal]) => {
    running.delete(child);
    return { ...output, status: status ?? signal, seconds: elapsed() };
  });
  const failure = ({ status, stdout, stderr }) =>
    new Error(`${[program, ...args].join(" ")} ended with ${status}:\n${stdout.slice(-1000)}${stderr.slice(-3000)}`);

  return {
    pid: child.pid,
    /** Resolves with its output, its `seconds` and those to its `firstOutput`, if it ends with this status. */
    async ended(status = 0) {
      const end = await closed;
      if (end.status !== status) throw failure(end);
      return end;
    },
    /** Resolves with the match, once what it prints from now on has the pattern. */
    prints(pattern) {
      return new Promise((resolve, reject) => {
        let text = "";
        const read = (more) => {
          const match = pattern.exec((text += more));
          if (!match) return;
          for (const stream of [child.stdout, child.stderr]) stream.off("data", read);
          resolve(match);
        };
        for (const stream of [child.stdout, child.stderr]) stream.on("data", read);
        closed.then((end) => reject(failure(end)), reject);
      });
    },
    stop(signal = "SIGTERM") {
      child.kill(signal);
      return closed;
    },
  };
}

export const exec = (command, options) => start(command, options).ended();

/** Calls `body` with a function that registers clean-ups, and runs those afterwards, the last one first. */
export async function withCleanup(body) {
  const steps = [];
  try {
    return await body((step) => steps.unshift(step));
  } finally {
    for (const step of steps) await step();
  }
}
