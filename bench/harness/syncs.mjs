// Counts disk syncs from outside, with strace.
import { spawnSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { newFolder } from "./scratch.mjs";

const CALLS = ["fsync", "fdatasync", "syncfs", "sync_file_range", "msync"];

export const canTrace = () => spawnSync("strace", ["-o", "/dev/null", "true"]).status === 0;

export function syncCounter() {
  const folder = newFolder("syncs");
  chmodSync(folder, 0o777); // PostgreSQL may run as another user.
  let traces = 0;
  return {
    /** The same command, traced with its descendants. `-D` leaves it our own child, so that it gets our signals. */
    wrap(command) {
      const file = path.join(folder, String(++traces));
      return ["strace", "-D", "-f", "--seccomp-bpf", "-ttt", `--trace=${CALLS.join()}`, "-o", file, ...command];
    },
    /** Syncs begun between two times, in milliseconds since the epoch. */
    between(from, to) {
      const text = readdirSync(folder).map((file) => readFileSync(path.join(folder, file), "utf8"));
      const calls = text.join("").matchAll(new RegExp(` (\\d+\\.\\d+) (?:${CALLS.join("|")})\\(`, "g"));
      return [...calls].map(([, seconds]) => seconds * 1000).filter((at) => at >= from && at <= to).length;
    },
  };
}
