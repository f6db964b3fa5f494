/** Stops a script with all that it started. They share the worker's process group, so the group cannot be signalled. */
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

/** Every process, with its parent. Small Linux images have no `ps`. */
function processes(): [pid: number, parent: number][] {
  if (process.platform !== "linux") {
    const table = execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" });
    return [...table.matchAll(/(\d+) +(\d+)/g)].map(([, pid, parent]) => [Number(pid), Number(parent)]);
  }
  const pids = readdirSync("/proc").map(Number).filter(Boolean);
  const parentOf = (pid: number): number =>
    Number(/.*\) \S (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, "latin1"))?.[1]);
  return pids.map((pid) => [pid, unlessGone(() => parentOf(pid)) ?? 0]);
}

/** A process may end, or belong to another user, at any moment. */
function unlessGone<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Signals these processes and their descendants, and returns those that it reached. */
export function signalTree(roots: readonly number[], signal: NodeJS.Signals): number[] {
  const send = (pid: number, name: NodeJS.Signals): boolean => unlessGone(() => process.kill(pid, name)) ?? false;
  const seen = new Set<number>();
  // Each is paused before its children are listed, so none can start a child unseen.
  for (let found = roots; found.length > 0;) {
    for (const pid of found) send(pid, "SIGSTOP");
    for (const pid of found) seen.add(pid);
    found = (unlessGone(processes) ?? []).flatMap(([pid, parent]) => (seen.has(parent) && !seen.has(pid) ? [pid] : []));
  }
  const reached = [...seen].filter((pid) => send(pid, signal));
  for (const pid of reached) send(pid, "SIGCONT");
  return reached;
}
