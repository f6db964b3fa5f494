import type { ErrorInfo } from "@taskflow/sdk/errors";
import { inMegabytes } from "@taskflow/sdk/size";
import { liveMembers, residentMemory } from "./process-group.js";

const SAMPLE_EVERY_MS = process.platform === "linux" ? 20 : 250;
/** Finding a group's members reads every process's status, so it is done only once in this many samples. */
const SAMPLES_PER_SEARCH = 12;

export function memoryError(used: number, limit: number): ErrorInfo {
  const message = `The task used ${inMegabytes(used)}, and its \`memory\` is ${inMegabytes(limit)}. Raise that, or work on less at a time.`;
  return { name: "OutOfMemory", message };
}

/** Samples the memory of a process group from outside, which works while the task's code spins. */
export class MemoryWatch {
  peak = 0;
  #isOver = false;
  readonly #timer: NodeJS.Timeout;

  constructor(group: number, limit: number, onExcess: (error: ErrorInfo) => void) {
    let [members, samples] = [[group], 0];
    this.#timer = setInterval(() => {
      if (samples++ % SAMPLES_PER_SEARCH === 1) members = liveMembers(group);
      const used = members.reduce((bytes, pid) => bytes + residentMemory(pid), 0);
      // A child that is forked and has yet to start its program shows its parent's memory, so one sample proves nothing.
      const wasOver = this.#isOver;
      this.#isOver = used > limit;
      if (this.#isOver && !wasOver && members.length > 1) return;
      this.peak = Math.max(this.peak, used);
      if (this.#isOver) onExcess(memoryError(used, limit));
    }, SAMPLE_EVERY_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
