/** `taskflow worker`: takes tickets from the broker and runs their jobs in local processes. */
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { Store } from "../../store.js";
import { LEASE_LAPSED } from "../../store/lease.js";
import { type Broker, openBroker, type Ticket } from "./broker.js";
import { type Handover, WorkerTerm, type WorkerSettings } from "./worker-term.js";

const CHECK_INTERVAL = 500;
/** A worker that has not heard from the store for this long, in milliseconds, is unhealthy. */
const HEALTHY_WITHIN = 10_000;

export class RemoteWorker {
  #term!: Promise<WorkerTerm>;
  #busy = 0;
  #waitingForRoom: (() => void)[] = [];
  #checkedAt = Date.now();
  #state: "serving" | "draining" | "stopped" = "serving";
  #stopping: Promise<void> | undefined;
  #resolveStopped!: () => void;
  readonly stopped: Promise<void> = new Promise((resolve) => (this.#resolveStopped = resolve));

  private constructor(
    private readonly store: Store,
    private readonly settings: WorkerSettings,
    private readonly broker: Broker,
    private readonly warn: (message: string) => void,
  ) {}

  /** Resolves once it is registered and takes jobs. */
  static async start(store: Store, settings: WorkerSettings, warn: (message: string) => void): Promise<RemoteWorker> {
    const url = store.project.broker;
    if (url === undefined) {
      throw new TaskflowError(
        "invalid",
        "A worker needs a store and a broker. Set TASKFLOW_DATABASE_URL to a postgres:// URL, and TASKFLOW_BROKER_URL to the same or to a redis:// one.",
      );
    }
    const worker = new RemoteWorker(store, settings, await openBroker(url, store.db, warn), warn);
    const connected = Promise.all(
      settings.queues.map((queue) =>
        worker.broker.consume(queue, settings.concurrency, (ticket) => worker.#take(ticket)),
      ),
    );
    worker.#term = connected.then(() => worker.#begin());
    await worker.#term;
    void worker.#keepChecking();
    return worker;
  }

  get health(): { ok: boolean; state: string; running: number } {
    return { ok: Date.now() - this.#checkedAt < HEALTHY_WITHIN, state: this.#state, running: this.#busy };
  }

  async #begin(): Promise<WorkerTerm> {
    for (; ; await sleep(CHECK_INTERVAL)) {
      try {
        const term: WorkerTerm = await WorkerTerm.begin(this.store, this.settings, this.broker, {
          onLost: () => this.#replace(term, "This worker was unresponsive for longer than its lease"),
          onLapsed: () => this.warn(LEASE_LAPSED),
          onTicket: (ticket, handover) => void this.#take(ticket, handover),
        });
        return term;
      } catch (error) {
        if (this.#state === "stopped") throw error;
      }
    }
  }

  /** Ends an identity whose jobs can no longer be accounted for. Their scheduler treats them as interrupted. */
  #replace(old: WorkerTerm, why: string): void {
    this.#term = this.#term.then(async (term) => {
      if (term !== old || this.#state === "stopped") return term;
      this.warn(`${why}. It ends the tasks that it had, which count as interrupted, and registers again.`);
      await old.end();
      return this.#state === "serving" ? this.#begin() : old;
    });
  }

  async #take(ticket: Ticket, handover?: Handover): Promise<void> {
    if (this.#busy >= this.settings.concurrency || this.#state !== "serving") {
      // If this fails, a later check gives the job back.
      if (handover) return handover.term.giveBack(ticket.id).catch(() => {});
      // Its other queues have filled this worker. Another may have room; this one takes no ticket in its place until it has.
      this.broker.send(ticket);
      return new Promise((resolve) => this.#waitingForRoom.push(resolve));
    }
    this.#busy++;
    const term = handover?.term ?? (await this.#term);
    await term
      .take(ticket, handover?.claim)
      .catch((error: unknown) =>
        this.#replace(term, `The store refused a job's claim or report (${messageOf(error)})`),
      );
    this.#busy--;
    if (this.#state === "serving") for (const wake of this.#waitingForRoom.splice(0)) wake();
  }

  async #keepChecking(): Promise<void> {
    for (; this.#state !== "stopped"; await sleep(CHECK_INTERVAL)) {
      const checked = this.#term.then((term) => term.check());
      await checked.then(() => (this.#checkedAt = Date.now())).catch(() => {});
    }
  }

  /** With `drain`, finishes its tasks first; without, kills them, and they count as interrupted. The second may follow the first. */
  async stop({ drain }: { drain: boolean }): Promise<void> {
    if (drain && this.#state === "serving") {
      this.#state = "draining";
      void this.broker.pause();
      this.#term.then((term) => term.markDraining()).catch(() => {});
      while (this.#busy > 0 && !this.#stopping) await sleep(20);
    }
    this.#state = "stopped";
    const ended = (): Promise<unknown> =>
      Promise.allSettled([this.#term.then((term) => term.end()), this.broker.close()]);
    await (this.#stopping ??= ended().then(this.#resolveStopped));
  }
}
