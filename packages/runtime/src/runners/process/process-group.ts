import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A process that is stuck in the kernel, on a dead network disk say, must not hold its slot for ever. */
const LONGEST_WAIT_MS = 10_000;

/** Sends a signal to a process group. Returns whether there was anyone to get it. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** The processes of a group, without the dead ones that nobody has collected, which a container may keep for ever. */
export function liveMembers(group: number): number[] {
  if (!signalGroup(group, 0)) return [];
  const members = processTable().filter(([, state, itsGroup]) => Number(itsGroup) === group && !/^[ZX]/.test(state!));
  return members.map(([pid]) => Number(pid));
}

/** Resolves once a group that was killed has no live process. */
export async function groupGone(group: number): Promise<void> {
  for (let waited = 0, pause = 1; waited < LONGEST_WAIT_MS && liveMembers(group).length > 0; pause *= 2) {
    await sleep(pause);
    waited += pause;
  }
}

/** The id, state and group of each process. */
function processTable(): (string | undefined)[][] {
  if (process.platform !== "linux") {
    const table = execFileSync("ps", ["-A", "-o", "pid=,stat=,pgid=,ucomm="], { encoding: "utf8" });
    const rows = table.split("\n").map((row) => row.trim().split(/\s+/));
    return rows.filter(([, , , command]) => command !== "ps");
  }
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids.map((pid) => {
    const [state, , group] = statusOf(pid) ?? [];
    return [pid, state, group];
  });
}

/** When a process started, which tells it from a later one with the same id. Known only on Linux. */
export function startTime(pid: number): string | undefined {
  return statusOf(pid)?.[19];
}

/** The fields of `/proc/<pid>/stat` after the command's name. */
function statusOf(pid: number | string): string[] | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    return stat.slice(stat.lastIndexOf(")") + 2).split(" ", 20);
  } catch {
    // It has ended.
    return undefined;
  }
}

/** A process's resident memory in bytes, or 0 if it has ended. */
export function residentMemory(pid: number): number {
  try {
    if (process.platform !== "linux") return 1024 * Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)]));
    return 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "latin1"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}
