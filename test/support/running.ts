import { spawnSync } from "node:child_process";

/** Whether a process runs. One that has ended but whose parent has not yet noticed does not. */
export function isRunning(pid: number) {
  return /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout);
}
