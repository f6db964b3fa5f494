import type { Readable } from "node:stream";
import { messageOf } from "@taskflow/sdk/errors";
import { Masker, unfinishedAt } from "../../logs/mask.js";
import type { LogId, LogStore } from "../../logs/types.js";
import { LogWriter } from "../../logs/writer.js";
import { patiently } from "../../store/patience.js";
import type { Mark } from "./protocol.js";

/** The worker is made to wait while more than this is on its way to the store. */
const MOST_UNSTORED_BYTES = 4 << 20;
const RECENT_BYTES = 16 << 10;
const NOTHING = Buffer.alloc(0);

/** Sorts a worker's output into logs, by the marks in it. */
export class Collector {
  /** Starts a mark. It is unlike anything that a task prints by chance. */
  readonly tag: string = `\0${Math.random().toString(36).slice(2)}\0`;
  private readonly tagBytes = Buffer.from(this.tag);
  private readonly masker = new Masker();
  private readonly writers = new Map<number, LogWriter>();
  private current: LogWriter | undefined;
  private held: Buffer = NOTHING;
  private recent: Buffer = NOTHING;
  private stray: Buffer = NOTHING;
  private closes = 0;
  private queue: { log: LogId; parts: Buffer[] }[] = [];
  private unstored = 0;
  private storing = false;
  private warned = false;
  /** `stored` counts closes whose output is all in the store. */
  private stored = 0;
  private waiting: { closes: number; resolve(): void }[] = [];

  constructor(
    private readonly output: Readable,
    private readonly logs: LogStore,
    private readonly limit: number,
  ) {
    output.on("data", (chunk: Buffer) => this.read(chunk)).on("close", () => this.end());
  }

  /** Resolves once all that came before that many `close` marks is stored; for `Infinity`, once all the output is. */
  flushed(closes: number): Promise<void> | undefined {
    return closes <= this.stored ? undefined : new Promise((resolve) => this.waiting.push({ closes, resolve }));
  }

  /** Whether the latest output holds this text. */
  endsNear(text: string): boolean {
    return this.recent.includes(text);
  }

  /** The latest output that no scope claimed, masked: what Node itself prints as it dies. */
  takeStray(): string {
    const text = this.masker.mask(this.stray.toString());
    this.stray = NOTHING;
    return text;
  }

  private read(chunk: Buffer): void {
    const { tagBytes } = this;
    let rest = this.held.length > 0 ? Buffer.concat([this.held, chunk]) : chunk;
    for (;;) {
      const at = rest.indexOf(tagBytes);
      const newline = at < 0 ? -1 : rest.indexOf(10, at);
      const textEnd = at < 0 ? unfinishedAt(rest, tagBytes) : at;
      if (textEnd > 0) this.write(rest.subarray(0, textEnd));
      this.held = rest.subarray(textEnd);
      if (newline < 0) break;
      this.obey(JSON.parse(rest.toString("utf8", at + tagBytes.length, newline)) as Mark);
      rest = rest.subarray(newline + 1);
    }
    void this.store();
  }

  private write(bytes: Buffer): void {
    this.recent = lastBytes(this.recent, bytes);
    if (this.current) this.current.write(bytes);
    else this.stray = lastBytes(this.stray, bytes);
  }

  private obey(mark: Mark): void {
    if (mark.type === "secret") return void this.masker.add(mark.secret);
    let writer = this.writers.get(mark.scope);
    if (mark.type === "open") {
      writer ??= new LogWriter(this.masker, this.limit, (bytes) => mark.log && this.enqueue(mark.log, bytes));
      this.writers.set(mark.scope, (this.current = writer));
      return;
    }
    writer?.end();
    this.writers.delete(mark.scope);
    if (this.current === writer) this.current = undefined;
    this.recent = NOTHING;
    this.closes++;
  }

  private end(): void {
    if (!this.held.includes(this.tagBytes)) this.write(this.held);
    for (const writer of this.writers.values()) writer.end();
    this.closes = Infinity;
    void this.store();
  }

  private enqueue(log: LogId, bytes: Buffer): void {
    const last = this.queue.at(-1);
    if (last?.log === log) last.parts.push(bytes);
    else this.queue.push({ log, parts: [bytes] });
    this.unstored += bytes.length;
    if (this.unstored > MOST_UNSTORED_BYTES) this.output.pause();
  }

  private async store(): Promise<void> {
    if (this.storing) return;
    this.storing = true;
    do {
      const { queue, closes } = this;
      this.queue = [];
      const pieces = queue.map(({ log, parts }) => ({
        id: log,
        bytes: parts.length > 1 ? Buffer.concat(parts) : parts[0]!,
      }));
      if (pieces.length > 1 && this.logs.appendAll)
        await this.logs.appendAll(pieces).catch((error: unknown) => this.warn(pieces[0]!.id, error));
      else for (const { id, bytes } of pieces) await this.append(id, bytes);
      this.stored = closes;
      for (const waiter of this.waiting) if (waiter.closes <= closes) waiter.resolve();
      this.waiting = this.waiting.filter((waiter) => waiter.closes > closes);
    } while (this.queue.length > 0 || this.stored < this.closes);
    this.unstored = 0;
    this.storing = false;
    this.output.resume();
  }

  append(log: LogId, bytes: Uint8Array): Promise<void> {
    return patiently(() => this.logs.append(log, bytes)).catch((error: unknown) => this.warn(log, error));
  }

  /** A log that the store refuses is no reason to fail, and so repeat, a task that did its work. */
  private warn({ taskId }: LogId, error: unknown): void {
    if (!this.warned) process.emitWarning(`Output of "${taskId}" is being lost. ${messageOf(error)}`);
    this.warned = true;
  }
}

function lastBytes(earlier: Buffer, later: Buffer): Buffer {
  return (later.length >= RECENT_BYTES / 2 ? later : Buffer.concat([earlier, later])).subarray(-RECENT_BYTES);
}
