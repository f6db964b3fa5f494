/** Says when each of a run's events is due: those of one instance one after another, and one of the run itself after all earlier ones. */
import { instanceKey } from "../../graph/map-key.js";
import type { OutboxRow } from "../../store/rows.js";

export class EventOrder {
  /** Each instance's events, of which the first is due. */
  readonly #chains = new Map<string, OutboxRow[]>();
  /** The run's own events. `ahead` counts the instances' events between one and the one before it. */
  readonly #own: { event: OutboxRow; ahead: number; isDue: boolean }[] = [];
  /** How many of the instances' events follow the last of `#own`. */
  #behind = 0;

  constructor(private readonly onDue: (event: OutboxRow, order: EventOrder) => void) {}

  /** Events are added in the order of their `seq`. */
  add(event: OutboxRow): void {
    if (event.task_id === null) {
      this.#own.push({ event, ahead: this.#behind, isDue: false });
      this.#behind = 0;
      return this.#checkOwn();
    }
    this.#behind++;
    const chain = this.#chains.get(chainKey(event)) ?? [];
    this.#chains.set(chainKey(event), chain);
    if (chain.push(event) === 1) this.onDue(event, this);
  }

  /** Lets the events behind a due one go on. */
  pass(event: OutboxRow): void {
    if (event.task_id === null) this.#own.shift();
    else {
      const next = this.#own.find((own) => own.event.seq > event.seq);
      if (next) next.ahead--;
      else this.#behind--;
      const chain = this.#chains.get(chainKey(event))!;
      chain.shift();
      if (chain[0]) this.onDue(chain[0], this);
      else this.#chains.delete(chainKey(event));
    }
    this.#checkOwn();
  }

  #checkOwn(): void {
    const [first] = this.#own;
    if (!first || first.ahead > 0 || first.isDue) return;
    first.isDue = true;
    this.onDue(first.event, this);
  }
}

function chainKey(event: OutboxRow): string {
  return instanceKey(event.task_id!, event.map_key ?? "");
}
