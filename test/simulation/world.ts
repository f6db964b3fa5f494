/** Virtual time and chance, and the processes that live in them. Nothing here depends on anything but the seed. */
import type { Clock, Timers } from "@taskflow/runtime/clock";
import TinyQueue from "tinyqueue";
import { seeded } from "../conformance/support/drive.js";

interface Happening {
  at: number;
  order: number;
  fire: (() => void) | undefined;
}

export const START = 1_700_000_000_000;

export class World {
  now = START;
  readonly random;
  readonly faults: string[] = [];
  /** Changes with every step, so that two plays of one seed can be compared. */
  digest = 0;
  steps = 0;
  readonly #queue = new TinyQueue<Happening>([], (a, b) => a.at - b.at || a.order - b.order);
  #order = 0;

  constructor(
    seed: number,
    private readonly tracing: boolean,
  ) {
    this.random = seeded(`world ${seed}`);
  }

  chance = (probability: number) => this.random() < probability;
  below = (limit: number) => Math.floor(this.random() * limit);
  pick = <T>(choices: readonly T[]) => choices[this.below(choices.length)]!;

  after(delay: number, fire: () => void) {
    const happening: Happening = { at: this.now + Math.max(0, delay), order: this.#order++, fire };
    this.#queue.push(happening);
    return () => void (happening.fire = undefined);
  }

  note(text: string) {
    for (let at = 0; at < text.length; at++) this.digest = (Math.imul(this.digest, 31) + text.charCodeAt(at)) | 0;
    if (this.tracing) console.log(`${this.now - START}\t${text}`);
  }

  fault(text: string) {
    this.note(`FAULT ${text}`);
    this.faults.push(`at ${this.now - START} ms: ${text}`);
  }

  /** Takes the next step, and waits until every promise that it settles has run. */
  async step() {
    let next = this.#queue.pop();
    while (next && !next.fire) next = this.#queue.pop();
    if (!next) throw new Error("Nothing is left to happen.");
    this.now = next.at;
    this.digest = (Math.imul(this.digest, 31) + next.order) | 0;
    this.steps++;
    next.fire!();
    await new Promise((resolve) => process.nextTick(() => queueMicrotask(() => process.nextTick(resolve))));
  }
}

/** An operating-system process. It can be killed, suspended, or cut off from the store. */
export class Process {
  isAlive = true;
  pausedUntil = 0;
  cutOffUntil = 0;
  /** Since when it has not been able to renew a lease, if it cannot now. */
  silentSince = 0;
  /** It is killed at this many more `point`s. */
  fuse = Infinity;
  onDeath: (() => void)[] = [];

  constructor(
    readonly world: World,
    readonly name: string,
  ) {}

  readonly timers: Timers = {
    now: () => this.world.now,
    after: (delay, fire) => this.after(delay, fire),
    soon: (fire) => void this.after(0, fire),
  };

  readonly clock: Clock = { now: () => this.world.now, at: (time, fire) => this.after(time - this.world.now, fire) };

  after(delay: number, fire: () => void) {
    const { world } = this;
    const due = () => {
      if (this.pausedUntil > world.now) cancel = world.after(this.pausedUntil - world.now, due);
      else if (this.point()) fire();
    };
    let cancel = world.after(delay, due);
    return () => cancel();
  }

  /** Never resolves if the process dies first. */
  sleep(delay: number) {
    return new Promise<void>((resolve) => this.after(delay, resolve));
  }

  /** A place at which the process may be killed. Returns whether it is still alive. */
  point() {
    if (this.isAlive && --this.fuse < 0) this.kill();
    return this.isAlive;
  }

  get isSilent() {
    return !this.isAlive || Math.max(this.pausedUntil, this.cutOffUntil) > this.world.now;
  }

  silence() {
    if (!this.isSilent) this.silentSince = this.world.now;
  }

  kill() {
    if (!this.isAlive) return;
    this.world.note(`${this.name} dies`);
    this.silence();
    this.isAlive = false;
    for (const listener of this.onDeath) listener();
  }
}
