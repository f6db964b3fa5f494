/** The connections of one process. Unlike pg's pool, it makes do with those it has when the server has no more. */
import type pg from "pg";
import { asOutage } from "./patience.js";
import { connectClient, disconnect, isPooled, socketOf, timedOut } from "./postgres-client.js";

const TOO_MANY_CLIENTS = "53300";
/** All in milliseconds. */
const IDLE_TIMEOUT = 10_000;
const REFUSAL_PAUSE = 500;

interface Waiter {
  resolve(client: pg.Client): void;
  reject(error: unknown): void;
}

export class ConnectionPool {
  /** Whether the connections go to a pooler. Known once one has been given out. */
  isPooled: boolean | undefined;
  readonly #open = new Set<pg.Client>();
  /** The last is used first, so that those which are not needed time out. */
  #idle: { client: pg.Client; since: number }[] = [];
  readonly #waiting = new Set<Waiter>();
  #connecting = 0;
  /** The server's "too many clients", while no connection is tried because of it. */
  #refusal: unknown;
  #isClosed = false;
  readonly #sweeper = setInterval(() => this.#closeIdle(Date.now() - IDLE_TIMEOUT), IDLE_TIMEOUT / 4).unref();

  constructor(
    private readonly url: string,
    readonly most: number,
  ) {}

  /** Whether all the connections that it may have are in use. */
  get isFull(): boolean {
    return this.#idle.length === 0 && this.#open.size >= this.most;
  }

  /** Waits up to `timeout` milliseconds for a connection, which must be given to `release` or `discard`. */
  acquire(timeout: number): pg.Client | Promise<pg.Client> {
    if (this.#isClosed) throw closed();
    const idle = this.#idle.pop();
    if (idle) return idle.client;
    const waiter = {} as Waiter;
    const timer = setTimeout(() => {
      this.#waiting.delete(waiter);
      waiter.reject(this.#refusal ?? timedOut());
    }, timeout);
    const given = new Promise<pg.Client>((resolve, reject) => Object.assign(waiter, { resolve, reject }));
    this.#waiting.add(waiter);
    this.#grow();
    return given.finally(() => clearTimeout(timer));
  }

  release(client: pg.Client): void {
    if (!this.#open.has(client)) return;
    const waiter = this.#nextWaiter();
    if (waiter) waiter.resolve(client);
    else if (this.#isClosed) void disconnect(client);
    else this.#idle.push({ client, since: Date.now() });
  }

  /** Closes the connection, which rolls back whatever it was doing. */
  discard(client: pg.Client): void {
    socketOf(client).destroy();
    if (!this.#open.delete(client)) return;
    this.#idle = this.#idle.filter((idle) => idle.client !== client);
    this.#grow();
  }

  /** Resolves once the connections that are in use have been given back, and all are closed. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#sweeper);
    while (this.#waiting.size > 0) this.#nextWaiter()!.reject(closed());
    const ended = [...this.#open].map((client) => new Promise((resolve) => client.once("end", resolve)));
    this.#closeIdle(Infinity);
    await Promise.all(ended);
  }

  #nextWaiter(): Waiter | undefined {
    const [first] = this.#waiting;
    if (first) this.#waiting.delete(first);
    return first;
  }

  #grow(): void {
    while (!this.#refusal && this.#connecting < Math.min(this.#waiting.size, this.most - this.#open.size))
      void this.#connect();
  }

  async #connect(): Promise<void> {
    let client: pg.Client | undefined;
    this.#connecting++;
    try {
      const opened = (client = await connectClient(this.url));
      this.isPooled ??= await isPooled(opened);
      const discard = (): void => this.discard(opened);
      this.#open.add(opened.on("error", discard).on("end", discard));
      this.release(opened);
    } catch (error) {
      if (client) socketOf(client).destroy();
      if ((error as { code?: string }).code === TOO_MANY_CLIENTS) this.#pause(error);
      else this.#nextWaiter()?.reject(asOutage(error));
    }
    this.#connecting--;
    this.#grow();
  }

  /** A process with fewer connections tries again sooner. */
  #pause(refusal: unknown): void {
    if (this.#refusal) return;
    this.#refusal = refusal;
    const resume = (): void => {
      this.#refusal = undefined;
      this.#grow();
    };
    setTimeout(resume, REFUSAL_PAUSE * (1 + this.#open.size)).unref();
  }

  #closeIdle(before: number): void {
    while (this.#idle[0] && this.#idle[0].since < before) void disconnect(this.#idle.shift()!.client);
  }
}

function closed(): Error {
  return new Error("The store has been closed.");
}
