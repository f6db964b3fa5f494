/**
 * The scheduler's one thread of control.
 *
 * State changes only inside `post`ed actions and exclusive steps, never while a commit is in flight. All that happened
 * since the last commit, and the attempts that it unblocks, go into one transaction; nothing is started and nobody is
 * told before that is synced. A failed commit keeps its writes and is tried again.
 */
import { setImmediate } from "node:timers";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { isTaskflowError, messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { Database, Transaction } from "../store/database.js";
import type { Committed } from "./types.js";
import { Writes } from "./writes.js";

export interface LoopHooks {
  /** Whether a commit could start attempts or change claims, even with nothing to write so far. */
  wantsCommit(): boolean;
  /** Opens each transaction, and proves ownership. A `TaskflowError` from it ends the loop. */
  prepare(tx: Transaction): Promise<void>;
  /** Reserves attempts, once every result that has arrived is buffered. */
  reserve(): void;
  /** The commit failed, so what was reserved must not start. */
  aborted(error: unknown): void;
  committed(rows: Committed): void;
  /** The loop has ended for good. */
  failed(error: unknown): void;
}

const QUIET = { quiet: true };
const RETRY_DELAY = 250;

export class Loop {
  readonly writes = new Writes();
  #inbox: (() => void)[] = [];
  readonly #steps: (() => Promise<void>)[] = [];
  readonly #waiting = new Set<(error: unknown) => void>();
  #wanted = false;
  #running = false;
  /** Stays set if an action throws, which is a fault that no second try can mend. */
  #acting = false;
  #ended: { error: unknown } | undefined;

  /** `patience` is how long commits may fail before the loop gives up, in milliseconds. */
  constructor(
    private readonly db: Database,
    private readonly patience: number,
    private readonly hooks: LoopHooks,
  ) {}

  get idle(): boolean {
    return !this.#running;
  }

  /** Runs `action` before the next commit. */
  post(action: () => void): void {
    this.#inbox.push(action);
    this.wake();
  }

  /** `post`, for an action that can wait for a turn that something else is about to cause. */
  append(action: () => void): void {
    this.#inbox.push(action);
  }

  /** Runs `step` while the store holds all that memory does, and resolves once its own writes are committed. */
  exclusive<T>(step: () => Promise<T>): Promise<T> {
    if (this.#ended) return Promise.reject(this.#ended.error);
    return new Promise<T>((resolve, reject) => {
      this.#waiting.add(reject);
      this.#steps.push(async () => {
        const [outcome] = await Promise.allSettled([step()]);
        this.writes.afterCommit(() => {
          this.#waiting.delete(reject);
          if (outcome.status === "fulfilled") resolve(outcome.value);
          else reject(outcome.reason);
        });
      });
      this.wake();
    });
  }

  /** For an exclusive step: commits what `work` buffers, or drops it. */
  async atomically<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    try {
      const result = await this.db.transaction(async (tx) => {
        const value = await work(tx);
        await this.writes.flush(tx);
        return value;
      }, QUIET);
      this.#committed();
      return result;
    } catch (error) {
      this.writes.take();
      throw error;
    }
  }

  wake(): void {
    this.#wanted = true;
    if (this.#running || this.#ended) return;
    this.#running = true;
    setImmediate(() => void this.#turn());
  }

  /** Commits nothing more, and rejects the steps that wait. */
  end(error: unknown): void {
    this.#ended ??= { error };
    for (const reject of this.#waiting) reject(error);
  }

  async #turn(): Promise<void> {
    try {
      while (!this.#ended) {
        this.#wanted = false;
        await this.#commit();
        const step = this.#steps.shift();
        if (step) await step();
        else if (!this.#wanted) break;
        await nextTurn();
      }
    } catch (error) {
      this.end(error);
      this.hooks.failed(error);
    }
    this.#running = false;
  }

  async #commit(): Promise<void> {
    for (let failingSince: number | undefined; !this.#ended; await sleep(RETRY_DELAY)) {
      this.#act();
      try {
        if (!this.writes.empty || this.hooks.wantsCommit()) await this.db.transaction(this.#write, QUIET);
      } catch (error) {
        if (this.#acting || isTaskflowError(error)) throw error;
        failingSince ??= Date.now();
        if (Date.now() - failingSince >= this.patience) throw cannotWrite(error);
        this.hooks.aborted(error);
        continue;
      }
      return this.#committed();
    }
  }

  readonly #write = async (tx: Transaction): Promise<void> => {
    await this.hooks.prepare(tx);
    this.#act();
    this.#acting = true;
    this.hooks.reserve();
    this.#acting = false;
    await this.writes.flush(tx);
  };

  #act(): void {
    this.#acting = true;
    while (this.#inbox.length > 0) {
      const actions = this.#inbox;
      this.#inbox = [];
      for (const action of actions) action();
    }
    this.#acting = false;
  }

  #committed(): void {
    const taken = this.writes.take();
    this.hooks.committed(taken);
    for (const effect of taken.effects) effect();
  }
}

function cannotWrite(error: unknown): TaskflowError {
  return new TaskflowError(
    "failed",
    `Cannot write to the store: ${messageOf(error)}. All that was recorded before is safe. Make room on its disk or bring the database back, then continue with \`taskflow resume\`.`,
  );
}
