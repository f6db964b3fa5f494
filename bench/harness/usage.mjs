// Memory and CPU time of whole process trees, read from /proc.
import { readdirSync, readFileSync } from "node:fs";

const TICKS_PER_SECOND = 100;

/** What `read` gives, or `fallback` for a process that has just exited. */
function unlessGone(fallback, read) {
  try {
    return read();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return fallback;
    throw error;
  }
}

/** A process and all its descendants. */
export function treeOf(pid) {
  const childrenOf = (thread) =>
    unlessGone([], () => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").split(" ").filter(Boolean));
  const threads = unlessGone([], () => readdirSync(`/proc/${pid}/task`));
  return [pid, ...threads.flatMap(childrenOf).flatMap(treeOf)];
}

/** Megabytes of these processes. RSS counts a shared page once for each process, PSS once in all. */
export function memoryOf(pids) {
  const texts = pids.map((pid) => unlessGone("", () => readFileSync(`/proc/${pid}/smaps_rollup`, "utf8")));
  const total = (pattern) => texts.reduce((sum, text) => sum + Number(pattern.exec(text)?.[1] ?? 0) / 1024, 0);
  return { pss: total(/^Pss:\s+(\d+)/m), rss: total(/^Rss:\s+(\d+)/m) };
}

/** The most memory that `pids()` hold together until `work` settles. */
export async function peakMemory(pids, work, everyMs = 10) {
  const peak = { pss: 0, rss: 0 };
  const timer = setInterval(() => {
    for (const [kind, megabytes] of Object.entries(memoryOf(pids()))) peak[kind] = Math.max(peak[kind], megabytes);
  }, everyMs);
  await work.finally(() => clearInterval(timer));
  return peak;
}

/** CPU seconds of these processes, and of the children that they have waited for. */
export function cpuSeconds(pids) {
  const ticksOf = (pid) => readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").slice(11, 15);
  const ticks = pids.flatMap((pid) => unlessGone([], () => ticksOf(pid)));
  return ticks.reduce((sum, count) => sum + Number(count), 0) / TICKS_PER_SECOND;
}
