/**
 * BullMQ, on Redis or PostgreSQL. It only tells workers which job to claim; the store decides who gets it. So a ticket
 * may be lost, stall or arrive twice without harm: it is never retried or kept, and need not be synced to disk.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { connectionFailure } from "@taskflow/sdk/errors";
import { createPostgresBackend, Queue, Worker, type ConnectionOptions } from "bullmq";
import type { Placement } from "../types.js";
import type { Queries } from "../../store/database.js";
import { isPostgresUrl } from "../../store/open.js";
import { readSetting } from "../../store/settings.js";
import { connectionConfig } from "../../store/postgres.js";

/** Names a row of `jobs`, and the lane that it needs. */
export interface Ticket extends Placement {
  id: string;
}

const DISCARD = { removeOnComplete: true, removeOnFail: true };
const RETRY_DELAY = 1000;
/** Tickets are dropped, not piled up, while the broker has been silent for this long, in milliseconds. */
const LONGEST_SILENCE = 5000;
const WARNING_INTERVAL = 30_000;
/** BullMQ's `close` waits for a server that is away. */
const CLOSE_TIMEOUT = 2000;

export class Broker {
  readonly #queues = new Map<string, Queue<Ticket>>();
  /** How many tickets the broker has yet to take or refuse, and since when it has answered for none. */
  #unanswered = 0;
  #silentSince = 0;
  readonly #consumers = new Set<Worker<Ticket>>();
  /** Typed as the default, Redis: only the methods that both backends have are used. */
  readonly #backend: undefined;
  #warnedAt = 0;
  #closed = false;

  private constructor(
    private readonly url: string,
    private readonly storeId: string,
    private readonly warn: (message: string) => void,
  ) {
    this.#backend = isPostgresUrl(url) ? (createPostgresBackend as never) : undefined;
  }

  /** Queues are named after the store, so that several deployments can share one broker. */
  static async open(url: string, db: Queries, warn: (message: string) => void): Promise<Broker> {
    return new Broker(url, (await readSetting(db, "store_id"))!, warn);
  }

  #connection(): ConnectionOptions {
    const postgres = { ...connectionConfig(this.url), migrate: true, max: 4, options: "-c synchronous_commit=off" };
    // With no limit on retries, ioredis waits for a server that is away, as BullMQ's workers require.
    const redis = { url: this.url, maxRetriesPerRequest: null, retryStrategy: () => RETRY_DELAY };
    return (isPostgresUrl(this.url) ? postgres : redis) as ConnectionOptions;
  }

  /** BullMQ refuses a colon in a name. */
  #name(queue: string): string {
    return `taskflow-${this.storeId}-${encodeURIComponent(queue)}`;
  }

  readonly #complain = (error: unknown): void => {
    if (this.#closed || Date.now() - this.#warnedAt < WARNING_INTERVAL) return;
    this.#warnedAt = Date.now();
    const cause = connectionFailure(error);
    this.warn(`Cannot reach the broker, and will keep trying: ${cause}. Check TASKFLOW_BROKER_URL.`);
  };

  send(ticket: Ticket): void {
    if (this.#closed) return;
    // `add` waits for a server that is away, with or without ioredis's offline queue if it never connected.
    if (this.#unanswered === 0) this.#silentSince = Date.now();
    else if (Date.now() - this.#silentSince > LONGEST_SILENCE) return this.#complain("It does not answer");
    this.#unanswered++;
    void this.#add(ticket);
  }

  async #add(ticket: Ticket): Promise<void> {
    const queue = this.#queues.get(ticket.queue) ?? this.#openQueue(ticket.queue);
    try {
      await queue.add("job", ticket, DISCARD);
    } catch (error) {
      this.#complain(error);
      // BullMQ remembers a first connection that failed, so the next ticket gets a new queue.
      if (this.#queues.get(ticket.queue) === queue) this.#queues.delete(ticket.queue);
      queue.close().catch(() => {});
    }
    this.#unanswered--;
    this.#silentSince = Date.now();
  }

  #openQueue(name: string): Queue<Ticket> {
    const queue = new Queue<Ticket>(this.#name(name), { connection: this.#connection() }, this.#backend);
    this.#queues.set(name, queue.on("error", this.#complain));
    return queue;
  }

  /** Hands the queue's tickets to `take`, up to `concurrency` at once. Resolves once connected, however long that takes. */
  async consume(queue: string, concurrency: number, take: (ticket: Ticket) => Promise<void>): Promise<void> {
    while (!this.#closed) {
      const options = { connection: this.#connection(), concurrency, runRetryDelay: RETRY_DELAY, drainDelay: 1 };
      const consumer = new Worker<Ticket>(this.#name(queue), (job) => take(job.data), options, this.#backend);
      this.#consumers.add(consumer.on("error", this.#complain));
      try {
        await consumer.waitUntilReady();
        return;
      } catch (error) {
        this.#complain(error);
        this.#consumers.delete(consumer);
        await Promise.all([consumer.close(true).catch(() => {}), sleep(RETRY_DELAY)]);
      }
    }
  }

  /** Takes no more tickets. Those that were taken are not waited for. */
  async pause(): Promise<void> {
    await Promise.allSettled([...this.#consumers].map((consumer) => consumer.pause(true)));
  }

  async close(): Promise<void> {
    this.#closed = true;
    const closing = [
      ...[...this.#consumers].map((each) => each.close(true)),
      ...[...this.#queues.values()].map((each) => each.close()),
    ];
    await Promise.race([Promise.allSettled(closing), sleep(CLOSE_TIMEOUT, null, { ref: false })]);
  }
}
