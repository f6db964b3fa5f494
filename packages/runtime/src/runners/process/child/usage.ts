/** Measures each attempt that has this process to itself. */
import { readFileSync, writeFileSync } from "node:fs";
import type { Usage } from "../../types.js";
import { childrenCpuTime } from "../process-group.js";

/** Reading /proc costs as much as a quick attempt, so attempts that follow within this many milliseconds share a reading. */
const READ_EVERY_MS = 5;

export class Meter {
  #reading = { at: -Infinity, memory: 0, children: 0 };
  #start = process.cpuUsage();
  #childrenAtStart = 0;

  begin(): void {
    if (this.#isStale) this.#read();
    this.#childrenAtStart = this.#reading.children;
    this.#start = process.cpuUsage();
  }

  end(): Usage {
    const { user, system } = process.cpuUsage(this.#start);
    const peakMemory = this.#isStale ? this.#read() : this.#reading.memory;
    const cpuTime = Math.round((user + system) / 100) / 10 + this.#reading.children - this.#childrenAtStart;
    return { peakMemory, cpuTime };
  }

  get #isStale(): boolean {
    return performance.now() - this.#reading.at > READ_EVERY_MS;
  }

  /** Gives the peak since the last reading. */
  #read(): number {
    const memory = process.memoryUsage.rss();
    this.#reading = { at: performance.now(), memory, children: childrenCpuTime() };
    return Math.max(memory, takePeak());
  }
}

let lastPeak = 0;

/** The peak of the resident memory since the last call, or 0 if the system keeps only an older and higher one. */
function takePeak(): number {
  const earlier = lastPeak;
  try {
    const peak = 1024 * Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "latin1"))![1]);
    // This resets the peak (proc(5)).
    writeFileSync("/proc/self/clear_refs", "5");
    return peak;
  } catch {
    lastPeak = 1024 * process.resourceUsage().maxRSS;
    return earlier > 0 && lastPeak > earlier ? lastPeak : 0;
  }
}
