/**
 * Delivers one run's events at least once. An event is marked only after its delivery, so a crash in between repeats it
 * under the same `eventId`. The events of one instance go one after another, and an event about the run waits for all
 * that came before it.
 */
import { errorInfo } from "@taskflow/sdk/errors";
import { logUrl } from "../../logs/url.js";
import type { StoredEvent } from "../../runners/types.js";
import type { OutboxRow } from "../../store/rows.js";
import { ask, type Group, type Routine, sleepUntil } from "../routines.js";
import { instanceKey } from "./instance.js";
import type { RunRecord } from "./record.js";

const MOST_TRIES = 5;
/** Doubles after each try. */
const FIRST_RETRY_DELAY = 500;
const MOST_IN_FLIGHT = 256;

export class Mailbox {
  /** Each instance's undelivered events, of which the first is due or being delivered. */
  readonly #chains = new Map<string, OutboxRow[]>();
  /** The run's own undelivered events. `ahead` counts the instances' events between one and the one before it. */
  readonly #own: { event: OutboxRow; ahead: number; started: boolean }[] = [];
  /** How many of the instances' events follow the last of `#own`. */
  #behind = 0;
  #due: OutboxRow[] = [];
  #nextDue = 0;
  #inFlight = 0;

  /** @param onEmpty Hears that the last event has been delivered or given up. */
  constructor(
    private readonly record: RunRecord,
    private readonly routines: Group,
    private readonly onEmpty: () => void,
  ) {}

  get isEmpty(): boolean {
    return this.#chains.size + this.#own.length === 0;
  }

  send(event: OutboxRow): void {
    if (event.task_id === null) {
      this.#own.push({ event, ahead: this.#behind, started: false });
      this.#behind = 0;
      return this.#startOwn();
    }
    this.#behind++;
    const chain = this.#chains.get(chainKey(event)) ?? [];
    this.#chains.set(chainKey(event), chain);
    if (chain.push(event) === 1) this.#start(event);
  }

  #startOwn(): void {
    const [first] = this.#own;
    if (!first || first.ahead > 0 || first.started) return;
    first.started = true;
    this.#start(first.event);
  }

  #start(event: OutboxRow): void {
    this.#due.push(event);
    if (this.#inFlight >= MOST_IN_FLIGHT) return;
    this.#inFlight++;
    this.routines.start(this.#deliverDue());
  }

  *#deliverDue(): Routine {
    while (this.#nextDue < this.#due.length) {
      const event = this.#due[this.#nextDue++]!;
      if (this.#nextDue * 2 >= this.#due.length) [this.#due, this.#nextDue] = [this.#due.slice(this.#nextDue), 0];
      yield* this.#try(event);
      if (event.state === "pending") this.routines.start(this.#retry(event));
      else this.#close(event);
    }
    this.#inFlight--;
  }

  *#try(event: OutboxRow): Routine {
    const { record } = this;
    const done = JSON.parse(event.done) as number[];
    const request = { to: event.receiver, event: this.#complete(event), done };
    let result;
    try {
      result = yield* ask("deliver", record.row.build, request);
    } catch (error) {
      result = { done, error: errorInfo(error) };
    }
    const { error } = result;
    event.tries++;
    event.done = JSON.stringify(result.done);
    event.error = error ? JSON.stringify(error) : null;
    // A receiver that hung until its timeout would hold up the run's end five times as long.
    if (!error || error.name === "TimeoutError" || event.tries >= MOST_TRIES)
      event.state = error ? "failed" : "delivered";
    record.output.put("outbox", event);
    record.touched = true;
  }

  *#retry(event: OutboxRow): Routine {
    yield* sleepUntil(this.record.facts.now + FIRST_RETRY_DELAY * 2 ** (event.tries - 1));
    this.#start(event);
  }

  /** Adds what the run tells to a stored event. */
  #complete(row: OutboxRow): StoredEvent {
    const event = JSON.parse(row.event) as StoredEvent;
    const { dagId, runId, params, logicalDate } = this.record.info;
    const { taskId, mapIndex, attempt } = event;
    const url = logUrl(this.record.facts.baseUrl, { runId, taskId, mapIndex, attempt });
    return Object.assign(event, { dagId, runId, params, logicalDate, logUrl: url });
  }

  #close(event: OutboxRow): void {
    if (event.task_id === null) this.#own.shift();
    else {
      const next = this.#own.find((own) => own.event.seq > event.seq);
      if (next) next.ahead--;
      else this.#behind--;
      const chain = this.#chains.get(chainKey(event))!;
      chain.shift();
      if (chain[0]) this.#start(chain[0]);
      else this.#chains.delete(chainKey(event));
    }
    this.#startOwn();
    if (this.isEmpty) this.onEmpty();
  }
}

function chainKey(event: OutboxRow): string {
  return instanceKey(event.task_id!, event.map_key ?? "");
}
