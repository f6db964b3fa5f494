/** The tries of one event that follow each other closely. `Mailbox` starts a new `Delivery` for each later try. */
import type { Destination } from "@taskflow/sdk/delivery";
import { errorInfo } from "@taskflow/sdk/errors";
import type { Delivered, StoredEvent } from "../../runners/types.js";
import type { OutboxRow } from "../../store/rows.js";
import type { Output } from "../output.js";
import type { Pace, Pacer } from "../pacer.js";
import { ask, operate, type Routine, sleepUntil } from "../routines.js";
import type { Facts } from "../types.js";

export const QUICK_TRIES = 5;
/** All in milliseconds. `FIRST_DELAY` doubles after each quick try. */
const FIRST_DELAY = 500;
const LONGEST_DELAY = 5 * 60_000;
const GIVE_UP_AFTER = 24 * 3_600_000;
/** The longest wait for which an event holds back later ones, or a process that is about to exit. */
const PATIENCE = 10_000;

/** The wait after this many tries. After the quick ones it grows by a quarter each time. */
export function retryDelay(tries: number): number {
  const doublings = Math.min(tries, QUICK_TRIES - 1) - 1;
  return Math.min(Math.round(FIRST_DELAY * 2 ** doublings * 1.25 ** (tries - 1 - doublings)), LONGEST_DELAY);
}

/** What a mailbox delivers events for: a run, or `OutsideUpdates`. */
export interface Sender {
  readonly facts: Facts;
  readonly output: Output;
  /** The build whose receivers are called. */
  readonly build: string;
  /** Set when one of its rows has changed. */
  touched: boolean;
  /** The row's event, with the fields that are the same for all the sender's events. */
  complete(row: OutboxRow): StoredEvent;
}

export interface DeliveryHooks {
  /** The delivery has ended or begun to wait, so it no longer counts as in flight. */
  rests(): void;
  /** Later events may go on. */
  passes(): void;
}

export class Delivery {
  #holdsOrder = true;
  #hasRested = false;
  /** The pace of the destination whose turn it waits for or has. */
  #waitsFor: Pace | undefined;
  readonly #holdsUntil: number;

  constructor(
    readonly event: OutboxRow,
    private readonly sender: Sender,
    private readonly pacer: Pacer,
    private readonly hooks: DeliveryHooks,
  ) {
    this.#holdsUntil = event.created_at + PATIENCE;
  }

  /** Whether a process should stay for it. With `awaitsTurns`, it stays as long as the destination takes deliveries. */
  isPrompt(awaitsTurns: boolean): boolean {
    const pace = this.#waitsFor;
    if (!pace || this.#holdsOrder) return true;
    if (!awaitsTurns || this.pacer.isLeaving) return false;
    return !pace.isDown && pace.pausedUntil <= this.sender.facts.now + PATIENCE;
  }

  /** Ends once the event is delivered or given up, or its next try is a while off. */
  *run(): Routine {
    const { event } = this;
    const { facts } = this.sender;
    for (;;) {
      const { error } = yield* this.#try();
      const at = Math.max(facts.now + retryDelay(event.tries), event.not_before ?? 0);
      const isQuick = event.tries < QUICK_TRIES && error?.name !== "TimeoutError" && at <= facts.now + PATIENCE;
      if (event.state !== "pending" || !isQuick) break;
      yield* this.#wait(at);
    }
    this.#rest();
    this.#pass();
  }

  /** Calls the receivers that have no destination, and then each of the others at its turn. */
  *#try(): Routine<Delivered> {
    const { event, sender, pacer } = this;
    const { facts } = sender;
    const results = [yield* this.#call(undefined)];
    const destinations = new Map(results[0]!.destinations?.map((each) => [each.key, each]));
    const turns = [...destinations.values()].map((to) => ({ to, at: pacer.of(to).reserve(to, facts.now) }));
    while (turns.length > 0) {
      const { to, at } = turns.sort((a, b) => a.at - b.at).shift()!;
      const pace = (this.#waitsFor = pacer.of(to));
      if (at > facts.now) yield* this.#wait(at);
      if (pace.pausedUntil <= facts.now) yield* this.#takeSharedTurn(to, pace);
      if (pacer.isLeaving && !this.#holdsOrder) yield* sleepUntil(Infinity);
      if (pace.pausedUntil > facts.now) {
        turns.push({ to, at: pace.reserve(to, facts.now) });
        continue;
      }
      const result = yield* this.#call(to.key);
      this.#waitsFor = undefined;
      pace.report(result.error !== undefined && !result.isFinal, result.until);
      if (result.until) yield* operate("changePace", to.key, facts.now, { pausedUntil: result.until });
      results.push(result);
    }

    const failures = results.filter(({ error }) => error);
    const error = failures[0]?.error;
    event.tries++;
    event.error = error ? JSON.stringify(error) : null;
    event.not_before = Math.max(0, ...failures.map(({ until = 0 }) => until)) || null;
    if (error) event.give_up_at ??= facts.now + GIVE_UP_AFTER;
    if (!error) event.state = "delivered";
    else if (failures.every(({ isFinal }) => isFinal) || facts.now >= event.give_up_at!) event.state = "failed";
    this.#save();
    return failures[0] ?? results[0]!;
  }

  /** Waits behind the deliveries of other schedulers, and learns of a pause that one of them was asked for. */
  *#takeSharedTurn({ key, every }: Destination, pace: Pace): Routine {
    const { facts } = this.sender;
    let turn = yield* operate("changePace", key, facts.now, { takes: every });
    if (turn.at > facts.now) {
      yield* this.#wait(turn.at);
      turn = yield* operate("changePace", key, facts.now, {});
    }
    pace.pausedUntil = Math.max(pace.pausedUntil, turn.pausedUntil);
  }

  /** `until` is when the result's `retryAfter` ends. */
  *#call(turn: string | undefined): Routine<Delivered & { until?: number }> {
    const { event, sender } = this;
    const done = JSON.parse(event.done) as Delivered["done"];
    let result: Delivered;
    try {
      const whole = sender.complete(event);
      const build = whole.droppedJob?.build ?? sender.build;
      result = yield* ask("deliver", build, { to: event.receiver, event: whole, done, turn });
    } catch (error) {
      return { done, error: errorInfo(error) };
    }
    if (result.done.length > done.length) {
      event.done = JSON.stringify(result.done);
      this.#save();
    }
    const { retryAfter } = result;
    return retryAfter ? { ...result, until: sender.facts.now + Math.min(retryAfter, GIVE_UP_AFTER) } : result;
  }

  *#wait(until: number): Routine {
    this.#rest();
    if (until > this.#holdsUntil) this.#pass();
    yield* sleepUntil(until);
  }

  #rest(): void {
    if (!this.#hasRested) this.hooks.rests();
    this.#hasRested = true;
  }

  #pass(): void {
    if (this.#holdsOrder) this.hooks.passes();
    this.#holdsOrder = false;
  }

  /** The row joins a commit that is made anyway, at the latest that of `catchUp`. A crash before then repeats the try. */
  #save(): void {
    this.sender.output.putLater("outbox", this.event);
    this.sender.touched = true;
  }
}
