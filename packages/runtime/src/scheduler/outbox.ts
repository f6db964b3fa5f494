/**
 * Delivers events at least once. An event is stored with the change that caused it and marked only after its delivery,
 * so a crash in between repeats it under the same `eventId`. The events of one instance go one after another, and an
 * event about the run waits for all that came before it.
 */
import { mapKey } from "../graph/map-key.js";
import type { Calls, StoredEvent } from "../runners/types.js";
import { logUrl } from "../logs/url.js";
import { OUTBOX, type OutboxRow } from "../store/rows.js";
import type { Engine } from "./engine.js";
import { instanceKey, type LiveRun } from "./live-run.js";
import { releaseIfDone } from "./progress.js";
import { errorInfo } from "./values.js";

const MOST_TRIES = 5;
/** Doubles after each try. */
const FIRST_RETRY_DELAY = 500;
const MOST_IN_FLIGHT = 256;

/** What an event says beyond what its run does. */
export type Happening = Pick<StoredEvent, "taskId" | "mapIndex" | "attempt" | "state" | "error" | "asset">;

/** One run's undelivered events. */
interface Mailbox {
  /** Each instance's events; the first is being delivered. */
  chains: Map<string, OutboxRow[]>;
  /** The run's own events. `ahead` counts the instances' events between one and the one before it. */
  own: { row: OutboxRow; ahead: number }[];
  ownStarted: boolean;
  /** How many of the instances' events follow the last of `own`. */
  behind: number;
}

export class Outbox {
  readonly #mailboxes = new Map<LiveRun, Mailbox>();
  #due: { run: LiveRun; row: OutboxRow }[] = [];
  #next = 0;
  #inFlight = 0;

  constructor(private readonly engine: Engine) {}

  get empty(): boolean {
    return this.#mailboxes.size === 0;
  }

  add(run: LiveRun, receiver: OutboxRow["receiver"], type: StoredEvent["type"], happening: Happening): void {
    const { taskId, mapIndex } = happening;
    const seq = ++run.seq;
    const row: OutboxRow = {
      run_id: run.id,
      seq,
      task_id: taskId ?? null,
      map_key: mapIndex ? mapKey(mapIndex) : null,
      receiver,
      event: JSON.stringify({ eventId: `${run.id}-${seq}`, type, ...happening }),
      state: "pending",
      tries: 0,
      done: "[]",
      error: null,
      created_at: this.engine.clock.now(),
    };
    this.engine.loop.writes.put(OUTBOX, row);
    // The events of a run that was created for another owner wait for that one.
    if (run.row.owner !== null) this.send(run, row);
  }

  /** Delivers a pending row, once what is buffered now is committed. */
  send(run: LiveRun, row: OutboxRow): void {
    run.undelivered++;
    this.engine.loop.writes.afterCommit(() => {
      const mailbox: Mailbox = this.#mailboxes.get(run) ?? {
        chains: new Map(),
        own: [],
        ownStarted: false,
        behind: 0,
      };
      this.#mailboxes.set(run, mailbox);
      if (row.task_id === null) {
        mailbox.own.push({ row, ahead: mailbox.behind });
        mailbox.behind = 0;
        return this.#startOwn(run, mailbox);
      }
      mailbox.behind++;
      const chain = mailbox.chains.get(chainKey(row)) ?? [];
      mailbox.chains.set(chainKey(row), chain);
      if (chain.push(row) === 1) this.#start(run, row);
    });
  }

  #startOwn(run: LiveRun, mailbox: Mailbox): void {
    const [first] = mailbox.own;
    if (!first || first.ahead > 0 || mailbox.ownStarted) return;
    mailbox.ownStarted = true;
    this.#start(run, first.row);
  }

  #start(run: LiveRun, row: OutboxRow): void {
    this.#due.push({ run, row });
    this.#pump();
  }

  #pump(): void {
    while (this.#inFlight < MOST_IN_FLIGHT && this.#next < this.#due.length) {
      const { run, row } = this.#due[this.#next++]!;
      const done = JSON.parse(row.done) as number[];
      const request = { to: row.receiver, event: this.#eventOf(run, row), done };
      const delivery = this.engine.executor
        .call(run.row.build, "deliver", request)
        .catch((error: unknown) => ({ done, error: errorInfo(error) }));
      this.#inFlight++;
      this.engine.later(delivery, (result) => this.#tried(run, row, result));
    }
    if (this.#next * 2 < this.#due.length) return;
    this.#due = this.#due.slice(this.#next);
    this.#next = 0;
  }

  #eventOf({ info }: LiveRun, row: OutboxRow): StoredEvent {
    const stored = JSON.parse(row.event) as Happening & Pick<StoredEvent, "eventId" | "type">;
    const { dagId, runId, params, logicalDate } = info;
    const { taskId, mapIndex, attempt } = stored;
    const url = logUrl(this.engine.baseUrl, { runId, taskId, mapIndex, attempt });
    return Object.assign(stored, { dagId, runId, params, logicalDate, logUrl: url });
  }

  #tried(run: LiveRun, row: OutboxRow, { done, error }: ReturnType<Calls["deliver"]>): void {
    const { engine } = this;
    this.#inFlight--;
    row.tries++;
    row.done = JSON.stringify(done);
    row.error = error ? JSON.stringify(error) : null;
    // A receiver that hung until its timeout would hold up the run's end five times as long.
    if (!error || error.name === "TimeoutError" || row.tries >= MOST_TRIES) row.state = error ? "failed" : "delivered";
    engine.loop.writes.put(OUTBOX, row);
    run.touched = true;
    if (row.state !== "pending") this.#close(run, row);
    else engine.timer(engine.clock.now() + FIRST_RETRY_DELAY * 2 ** (row.tries - 1), () => this.#start(run, row));
    this.#pump();
  }

  #close(run: LiveRun, row: OutboxRow): void {
    const mailbox = this.#mailboxes.get(run)!;
    if (row.task_id === null) {
      mailbox.own.shift();
      mailbox.ownStarted = false;
    } else {
      const next = mailbox.own.find((own) => own.row.seq > row.seq);
      if (next) next.ahead--;
      else mailbox.behind--;
      const chain = mailbox.chains.get(chainKey(row))!;
      chain.shift();
      if (chain[0]) this.#start(run, chain[0]);
      else mailbox.chains.delete(chainKey(row));
    }
    this.#startOwn(run, mailbox);
    if (mailbox.chains.size + mailbox.own.length === 0) this.#mailboxes.delete(run);
    run.undelivered--;
    releaseIfDone(this.engine, run);
  }
}

function chainKey(row: OutboxRow): string {
  return instanceKey(row.task_id!, row.map_key ?? "");
}
