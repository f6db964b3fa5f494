/** The broker on PostgreSQL: a table of the store, reached through the store's own connections. */
import type { Database } from "../../store/database.js";
import { channelOf } from "../../store/channel.js";
import { putTicket, takeTickets } from "../../store/tickets.js";
import type { Broker, Ticket } from "./broker.js";

/** How often an idle queue is looked at, in milliseconds, with signals and without. */
const POLL_INTERVAL = { heard: 500, unheard: 50 };

export class StoreBroker implements Broker {
  readonly isStore = true;
  readonly signals: NonNullable<Broker["signals"]>;
  /** What makes each queue's consumer look again. */
  readonly #wakers = new Map<string, () => void>();
  #isPaused = false;

  constructor(
    private readonly db: Database,
    storeId: string,
  ) {
    this.signals = {
      channels: { [channelOf(storeId)]: (queue) => this.#wakers.get(queue)?.() },
      areHeard: () => false,
    };
  }

  send(ticket: Ticket): void {
    putTicket(this.db, ticket).catch(() => {});
  }

  async consume(queue: string, concurrency: number, take: (ticket: Ticket) => Promise<void>): Promise<void> {
    void this.#keepTaking(queue, concurrency, take);
  }

  async #keepTaking(queue: string, concurrency: number, take: (ticket: Ticket) => Promise<void>): Promise<void> {
    let taken = 0;
    // It asks for few at first, so that idle workers share a burst, and for more while there are more.
    for (let tickets: Ticket[] = []; !this.#isPaused;) {
      // A signal that comes during the query counts too.
      const woken = new Promise<void>((resolve) => this.#wakers.set(queue, resolve));
      const wake = (): void => this.#wakers.get(queue)!();
      const most = Math.min(concurrency - taken, 2 + 2 * tickets.length);
      tickets = most > 0 ? await takeTickets(this.db, queue, most).catch(() => []) : [];
      taken += tickets.length;
      for (const ticket of tickets) void take(ticket).finally(() => taken-- === concurrency && wake());
      if (most > 0 && tickets.length === most) continue;
      const timer = setTimeout(wake, POLL_INTERVAL[this.signals.areHeard() ? "heard" : "unheard"]);
      await woken;
      clearTimeout(timer);
    }
  }

  async pause(): Promise<void> {
    this.#isPaused = true;
    for (const wake of this.#wakers.values()) wake();
  }

  close(): Promise<void> {
    return this.pause();
  }
}
