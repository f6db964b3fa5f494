import { execFileSync } from "node:child_process";

/** Whether a process exists and is no zombie. */
export function isAlive(pid: number): boolean {
  const table = execFileSync("ps", ["-A", "-o", "pid=,stat="], { encoding: "utf8" });
  return new RegExp(`^\\s*${pid} +[^Z ]`, "m").test(table);
}
