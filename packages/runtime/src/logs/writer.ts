import type { Masker } from "./mask.js";

const NOTHING = Buffer.alloc(0);
/** How much of the end of an output that passed the limit is kept. */
const TAIL_BYTES = 1 << 20;

/** Masks one stream of output, and keeps only its start and its end if it passes the limit. */
export class LogWriter {
  private held: Buffer = NOTHING;
  private total = 0;
  private readonly tail: Buffer[] = [];
  private tailBytes = 0;

  constructor(
    private readonly masker: Masker,
    private readonly limit: number,
    private readonly append: (bytes: Buffer) => void,
  ) {}

  write(chunk: Buffer): void {
    const { masked, held } = this.masker.maskChunk(
      this.held.length > 0 ? Buffer.concat([this.held, chunk]) : chunk,
      false,
    );
    this.held = held;
    this.keep(masked);
  }

  end(): void {
    this.keep(this.masker.maskChunk(this.held, true).masked);
    if (this.total <= this.limit) return;
    const tail = Buffer.concat(this.tail).subarray(-TAIL_BYTES);
    const dropped = this.total - this.limit - tail.length;
    this.append(
      Buffer.concat([Buffer.from(`[${dropped} bytes were dropped. The end of the output follows.]\n`), tail]),
    );
  }

  private keep(bytes: Buffer): void {
    const room = this.limit - this.total;
    this.total += bytes.length;
    if (room > 0 && bytes.length > 0) this.append(bytes.subarray(0, room));
    if (bytes.length <= Math.max(room, 0)) return;
    if (room >= 0) this.append(Buffer.from(`\n[The output passed the log limit of ${this.limit / 2 ** 20} MiB.]\n`));
    const over = bytes.subarray(Math.max(room, 0));
    this.tail.push(over);
    this.tailBytes += over.length;
    while (this.tailBytes - this.tail[0]!.length >= TAIL_BYTES) this.tailBytes -= this.tail.shift()!.length;
  }
}
