/** An attempt counts about a third as much after this many milliseconds. */
const MEMORY_MS = 250;

/** How many cores the attempts that ended lately have kept busy. The start of a process is no part of it. */
export class CoreUse {
  #cores = 0;
  #at = 0;

  constructor(private readonly now = (): number => performance.now()) {}

  get cores(): number {
    return this.#cores * Math.exp((this.#at - this.now()) / MEMORY_MS);
  }

  /** `cpuTime` is in milliseconds. */
  add(cpuTime: number): void {
    this.#cores = this.cores + cpuTime / MEMORY_MS;
    this.#at = this.now();
  }
}
