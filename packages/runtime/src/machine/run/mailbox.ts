/**
 * Delivers one sender's events at least once. An event is marked only after its delivery, so a crash in between repeats it
 * under the same `eventId`. An event that keeps failing is set aside, so that one broken receiver delays no other alert.
 * Those that are set aside are tried again together, in rounds, and so keep their order among themselves.
 */
import type { OutboxRow } from "../../store/rows.js";
import type { Pacer } from "../pacer.js";
import { type RoutineGroup, type Routine, sleepUntil } from "../routines.js";
import { Delivery, QUICK_TRIES, retryDelay, type Sender } from "./delivery.js";
import { EventOrder } from "./event-order.js";

const MOST_IN_FLIGHT = 256;

export class Mailbox {
  /** How many events are neither delivered nor given up. */
  #size = 0;
  readonly #order = this.#newOrder();
  #due: [OutboxRow, EventOrder][] = [];
  #nextDue = 0;
  #inFlight = 0;
  readonly #deliveries = new Set<Delivery>();
  /** The events that are set aside, by the time of their next try. */
  readonly #rounds = new Map<number, OutboxRow[]>();
  #nextRound = -Infinity;

  /** @param onEmpty Hears that the last event has been delivered or given up. */
  constructor(
    private readonly sender: Sender,
    private readonly routines: RoutineGroup,
    private readonly pacer: Pacer,
    private readonly onEmpty: () => void,
  ) {}

  get isEmpty(): boolean {
    return this.#size === 0;
  }

  /** Whether one of its deliveries `isPrompt`. */
  isBusy(awaitsTurns: boolean): boolean {
    for (const delivery of this.#deliveries) if (delivery.isPrompt(awaitsTurns)) return true;
    return false;
  }

  /** Takes a new event, or one that an earlier owner left. */
  send(event: OutboxRow): void {
    this.#size++;
    if ((event.not_before ?? 0) > this.sender.facts.now) this.#addToRound(event, event.not_before!);
    else this.#order.add(event);
  }

  /** Starts over with events that were given up. Receivers that have one of them do not get it again. */
  resend(events: readonly OutboxRow[]): void {
    const order = this.#newOrder();
    for (const event of events) {
      this.#size++;
      Object.assign(event, { state: "pending", tries: 0, give_up_at: null, not_before: null });
      this.sender.output.put("outbox", event);
      order.add(event);
    }
  }

  #newOrder(): EventOrder {
    return new EventOrder((event, order) => {
      this.#due.push([event, order]);
      this.#startDue();
    });
  }

  #startDue(): void {
    while (this.#inFlight < MOST_IN_FLIGHT && this.#nextDue < this.#due.length) {
      const [event, order] = this.#due[this.#nextDue++]!;
      if (this.#nextDue * 2 >= this.#due.length) [this.#due, this.#nextDue] = [this.#due.slice(this.#nextDue), 0];
      const rests = (): void => {
        this.#inFlight--;
        this.#startDue();
      };
      const delivery = new Delivery(event, this.sender, this.pacer, { rests, passes: () => order.pass(event) });
      this.#inFlight++;
      this.#deliveries.add(delivery);
      this.routines.start(this.#deliver(delivery));
    }
  }

  *#deliver(delivery: Delivery): Routine {
    const { event } = delivery;
    yield* delivery.run();
    this.#deliveries.delete(delivery);
    if (event.state !== "pending") {
      if (--this.#size === 0) this.onEmpty();
      return;
    }
    const { now } = this.sender.facts;
    const own = now + retryDelay(Math.max(event.tries, QUICK_TRIES));
    if (this.#nextRound <= now || own < this.#nextRound) this.#nextRound = own;
    this.#addToRound(event, Math.max(this.#nextRound, event.not_before ?? 0));
  }

  #addToRound(event: OutboxRow, at: number): void {
    if (this.#rounds.get(at)?.push(event)) return;
    this.#rounds.set(at, [event]);
    this.routines.start(this.#round(at));
  }

  *#round(at: number): Routine {
    yield* sleepUntil(at);
    if (this.pacer.isLeaving) return;
    const order = this.#newOrder();
    for (const event of this.#rounds.get(at)!.sort((a, b) => a.seq - b.seq)) order.add(event);
    this.#rounds.delete(at);
  }
}
