/** The slow tick: stores what can lag, and notices what other processes did. An idle tick on SQLite is one pragma. */
import { adoptOrphans, reapDeadOwners } from "./adoption.js";
import type { Engine } from "./engine.js";
import { saveRun } from "./progress.js";
import { answerCommands } from "./routing.js";
import { recordWaits } from "./waits.js";

const TICK = { sqlite: 100, postgres: 200 };
/** How often a task that waits for another process's slot looks again, in milliseconds. */
const CONTENDED_TICK = 10;
const REAP_INTERVAL = 1000;
/** Storing what lags costs a write for each run, so with many runs it is done less often. In milliseconds. */
const LAG_PER_RUN = 1;
const LONGEST_LAG = 2000;

export class Upkeep {
  readonly #timer: NodeJS.Timeout;
  #contendedTimer: NodeJS.Timeout | undefined;
  readonly #busy = new Set<string>();
  readonly #unreadable = new Set<string>();
  #version: number | undefined;
  #reapedAt = Date.now();
  #laggedAt = Date.now();

  /** `storeChanged` runs when another process may have written. */
  constructor(
    private readonly engine: Engine,
    private readonly storeChanged: () => Promise<void>,
  ) {
    this.#timer = setInterval(() => this.tick(), TICK[engine.store.db.dialect.name]);
  }

  tick(): void {
    const { engine } = this;
    if (Date.now() - this.#laggedAt >= Math.min(engine.runs.size * LAG_PER_RUN, LONGEST_LAG)) {
      this.#laggedAt = Date.now();
      const lagging = [...engine.runs.values()].filter((run) => run.touched || run.waits || run.entries.size > 0);
      // A relay is about to cause a commit anyway, which spares this one its sync.
      if (lagging.some((run) => !run.relay)) engine.loop.post(() => this.#writeLagging());
      else if (lagging.length > 0) engine.loop.append(() => this.#writeLagging());
    }
    if (Date.now() - this.#reapedAt >= REAP_INTERVAL) {
      this.#reapedAt = Date.now();
      this.#once("reap", () => reapDeadOwners(engine));
    }
    this.#once("poll", () => this.#poll());
  }

  async #poll(): Promise<void> {
    const { engine } = this;
    const version = engine.store.db.foreignVersion();
    await engine.watches.poll(version !== this.#version);
    if (version === this.#version) return;
    engine.dispatcher.poke();
    engine.admission.check();
    const adopting = engine.kind === "serve" && !this.#once("adopt", () => adoptOrphans(engine, this.#unreadable));
    await Promise.all([answerCommands(engine), this.storeChanged()]);
    if (!adopting) this.#version = version;
  }

  /** Starts `work` unless its last start is still going, and says whether it did. */
  #once(name: string, work: () => Promise<void>): boolean {
    if (this.#busy.has(name)) return false;
    this.#busy.add(name);
    this.engine.background(work().finally(() => this.#busy.delete(name)));
    return true;
  }

  #writeLagging(): void {
    for (const run of this.engine.runs.values()) {
      recordWaits(this.engine, run);
      if (run.touched) saveRun(this.engine, run);
    }
  }

  /** After a dispatch that another process's claim blocked: looks again soon, if the store has changed by then. */
  watchClaims(seen: number): void {
    const { engine } = this;
    clearTimeout(this.#contendedTimer);
    this.#contendedTimer = setTimeout(() => {
      if (engine.store.db.foreignVersion() === seen) this.watchClaims(seen);
      else engine.dispatcher.poke();
    }, CONTENDED_TICK);
  }

  stop(): void {
    clearInterval(this.#timer);
    clearTimeout(this.#contendedTimer);
  }
}
