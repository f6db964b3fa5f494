/** Measures each attempt that has this process to itself. */
import { openSync, readSync, writeFileSync } from "node:fs";
import type { Usage } from "../../types.js";

/** Reading /proc costs as much as a quick attempt, so attempts that follow within this many milliseconds share a reading. */
const READ_EVERY_MS = 5;
/** So does asking for the CPU time. An attempt that takes less than this has worked throughout. */
const QUICK_MS = 0.2;
/** A peak that is no further above the present memory than this is not worth resetting. */
const NEGLIGIBLE_BYTES = 1 << 20;

/** `children` is the CPU time of the children that have ended, in milliseconds. */
interface Reading {
  memory: number;
  /** Since the last reading. */
  peak: number;
  children: number;
}

export class Meter {
  readonly #take = process.platform === "linux" ? procReader() : portableReader();
  #reading: Reading = { memory: 0, peak: 0, children: 0 };
  #readAt = -Infinity;
  #cpu = { at: -Infinity, usage: process.cpuUsage() };
  #began = { at: 0, idle: 0, children: 0 };

  begin(): void {
    const at = performance.now();
    this.#readIfStale(at);
    if (at - this.#cpu.at > 2 * QUICK_MS) this.#cpu = { at, usage: process.cpuUsage() };
    this.#began = { at, idle: performance.nodeTiming.idleTime, children: this.#reading.children };
  }

  end(): Usage {
    const now = performance.now();
    const elapsed = now - this.#began.at;
    if (elapsed < QUICK_MS) return { peakMemory: this.#reading.memory, cpuTime: Math.round(elapsed * 10) / 10 };
    const { user, system } = process.cpuUsage(this.#cpu.usage);
    const blocked = elapsed - (performance.nodeTiming.idleTime - this.#began.idle) - (user + system) / 1000;
    const peakMemory = this.#readIfStale(now) ? this.#reading.peak : this.#reading.memory;
    const cpuTime = Math.round((user + system) / 100) / 10 + this.#reading.children - this.#began.children;
    this.#cpu.at = -Infinity;
    if (blocked < Math.max(1, elapsed / 4)) return { peakMemory, cpuTime };
    return { peakMemory, cpuTime, blockedTime: Math.round(blocked) };
  }

  #readIfStale(now: number): boolean {
    if (now - this.#readAt <= READ_EVERY_MS) return false;
    this.#readAt = now;
    this.#reading = this.#take();
    return true;
  }
}

/** proc(5) has the formats. The files stay open, since opening one costs more than reading it. */
function procReader(): () => Reading {
  const buffer = Buffer.allocUnsafe(1 << 16);
  const [status, stat] = [openSync("/proc/self/status", "r"), openSync("/proc/self/stat", "r")];
  const read = (fd: number): string => buffer.toString("latin1", 0, readSync(fd, buffer, 0, buffer.length, 0));
  /** A peak that could not be reset, and so says nothing of later attempts. */
  let stuckPeak = 0;
  return () => {
    const [, peakKb = 0, memoryKb = 0] = /VmHWM:\s*(\d+).*\nVmRSS:\s*(\d+)/.exec(read(status)) ?? [];
    const memory = 1024 * Number(memoryKb) || process.memoryUsage.rss();
    const peak = 1024 * Number(peakKb) > stuckPeak ? 1024 * Number(peakKb) : memory;
    try {
      if (peak - memory > NEGLIGIBLE_BYTES) writeFileSync("/proc/self/clear_refs", "5");
    } catch {
      stuckPeak = peak;
    }
    // These are `cutime` and `cstime`, in ticks of 10 ms.
    const [, user, system] = /.*\)(?: \S+){13} (\d+) (\d+)/s.exec(read(stat))!;
    return { memory, peak, children: 10 * (Number(user) + Number(system)) };
  };
}

/** Other systems keep only the highest peak so far, and do not tell of children. */
function portableReader(): () => Reading {
  let highest = Infinity;
  return () => {
    const [earlier, memory] = [highest, process.memoryUsage.rss()];
    highest = 1024 * process.resourceUsage().maxRSS;
    return { memory, peak: highest > earlier ? highest : memory, children: 0 };
  };
}
