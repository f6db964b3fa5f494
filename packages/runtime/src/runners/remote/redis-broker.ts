/** The broker on Redis, through BullMQ. */
import { setTimeout as sleep } from "node:timers/promises";
import { connectionFailure } from "@taskflow/sdk/errors";
import { Queue, Worker, type ConnectionOptions } from "bullmq";
import type { Broker, Ticket } from "./broker.js";

const DISCARD = { removeOnComplete: true, removeOnFail: true };
const RETRY_DELAY = 1000;
/** Tickets are dropped, not piled up, while the broker has been silent for this long, in milliseconds. */
const LONGEST_SILENCE = 5000;
const WARNING_INTERVAL = 30_000;
/** BullMQ's `close` waits for a server that is away. */
const CLOSE_TIMEOUT = 2000;

export class RedisBroker implements Broker {
  readonly #queues = new Map<string, Queue<Ticket>>();
  /** How many tickets the broker has yet to take or refuse, and since when it has answered for none. */
  #unanswered = 0;
  #silentSince = 0;
  readonly #consumers = new Set<Worker<Ticket>>();
  #warnedAt = 0;
  #closed = false;

  constructor(
    private readonly url: string,
    private readonly storeId: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** With no limit on retries, ioredis waits for a server that is away, as BullMQ's workers require. */
  #connection(): ConnectionOptions {
    return { url: this.url, maxRetriesPerRequest: null, retryStrategy: () => RETRY_DELAY };
  }

  /** Several deployments can share one Redis. BullMQ refuses a colon in a name. */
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
    const queue = new Queue<Ticket>(this.#name(name), { connection: this.#connection() });
    this.#queues.set(name, queue.on("error", this.#complain));
    return queue;
  }

  async consume(queue: string, concurrency: number, take: (ticket: Ticket) => Promise<void>): Promise<void> {
    while (!this.#closed) {
      const options = { connection: this.#connection(), concurrency, runRetryDelay: RETRY_DELAY, drainDelay: 1 };
      const consumer = new Worker<Ticket>(this.#name(queue), (job) => take(job.data), options);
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
