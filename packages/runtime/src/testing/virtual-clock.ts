import TinyQueue from "tinyqueue";
import type { Clock } from "../clock.js";

interface Timer {
  time: number;
  order: number;
  fire: (() => void) | undefined;
}

/** A clock that runs like the system's, and can also jump ahead. Its timers fire only when it is asked to fire them. */
export class VirtualClock implements Clock {
  private readonly timers = new TinyQueue<Timer>([], (a, b) => a.time - b.time || a.order - b.order);
  private offset = 0;
  private count = 0;

  /** @param base The time that it runs with. With a constant, it stands still between jumps. */
  constructor(private readonly base: () => number = () => Date.now()) {}

  now(): number {
    return this.base() + this.offset;
  }

  at(time: number, fire: () => void): () => void {
    const timer: Timer = { time, order: this.count++, fire };
    this.timers.push(timer);
    return () => (timer.fire = undefined);
  }

  /** When the next timer is due, if there is one. */
  get next(): number | undefined {
    while (this.timers.length > 0 && !this.timers.peek()!.fire) this.timers.pop();
    return this.timers.peek()?.time;
  }

  /** Moves on to `time` unless that has passed, and fires every timer that is due. */
  advanceTo(time: number): void {
    this.offset += Math.max(0, time - this.now());
    const now = this.now();
    while ((this.next ?? Infinity) <= now) this.timers.pop()!.fire!();
  }
}
