/** Whoever gets the events: a service that fails now and then, may be down for a while, and may limit its rate. */
import type { Calls, Delivered } from "@taskflow/runtime/runners/types";
import type { World } from "./world.js";

const ERROR = { name: "Error", message: "The receiver failed." };
const DESTINATION = { key: "service", every: 2 };

export class Receiver {
  /** The ids of the events that it has accepted. */
  readonly accepted = new Set<string>();
  readonly #downUntil: number;
  readonly #isPaced: boolean;

  constructor(private readonly world: World) {
    this.#downUntil = world.now + (world.chance(0.1) ? 9000 : 0);
    this.#isPaced = world.chance(0.2);
  }

  deliver({ event: { eventId }, turn }: Parameters<Calls["deliver"]>[0], isStormy: boolean): Delivered {
    const { world } = this;
    if (this.#isPaced && turn === undefined) return { done: [], destinations: [DESTINATION] };
    if (world.now < this.#downUntil || (isStormy && world.chance(0.005))) return { done: [], error: ERROR };
    if (isStormy && world.chance(0.005)) return { done: [], error: ERROR, retryAfter: 1500 };
    this.accepted.add(eventId);
    return { done: [0] };
  }
}
