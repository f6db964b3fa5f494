/** Tells the listeners of the updates that no task made. No run owns those events, so any scheduler may take them. */
import { encode } from "@taskflow/sdk/codec";
import type { StoredEvent } from "../runners/types.js";
import type { OutboxRow } from "../store/rows.js";
import type { Output } from "./output.js";
import { type RoutineGroup, operate, type Routine } from "./routines.js";
import type { Sender } from "./run/delivery.js";
import { Mailbox } from "./run/mailbox.js";
import type { RunServices } from "./run/run.js";
import type { Facts } from "./types.js";

export class OutsideUpdates implements Sender {
  readonly facts: Facts;
  readonly output: Output;
  readonly mailbox: Mailbox;
  touched = false;
  /** The `seq` of each event that `take` last found, so that the mailbox gets none twice. */
  #taken = new Set<number>();

  constructor({ facts, output, pacer }: RunServices, routines: RoutineGroup) {
    this.facts = facts;
    this.output = output;
    this.mailbox = new Mailbox(this, routines, pacer, () => {});
  }

  get build(): string {
    return this.facts.current?.hash ?? "";
  }

  complete({ event, created_at: time }: OutboxRow): StoredEvent {
    const logUrl = `${this.facts.baseUrl.replace(/\/$/, "")}/assets`;
    return { ...(JSON.parse(event) as StoredEvent), dagId: "", runId: "", params: encode({}), time, logUrl };
  }

  *take(): Routine {
    const events = yield* operate("takeUpdateEvents");
    for (const event of events) if (!this.#taken.has(event.seq)) this.mailbox.send(event);
    this.#taken = new Set(events.map(({ seq }) => seq));
  }
}
