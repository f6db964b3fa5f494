import { Writable, type Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "../abort.js";
import { Result, STDERR_KEPT } from "../output.js";
import { logOutput } from "../program.js";
import type { Cluster } from "./cluster.js";
import { CONTAINER } from "./objects.js";

/** Milliseconds before a stream that has dropped is opened again. */
const PAUSE = 1000;
const MOST_READS = 4;
const TIMESTAMP = /^(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.(\d+))?(Z|[+-][\d:]+) /;

/** Copies a pod's log to the task's. After a stream drops, it goes on from the last line, by the lines' timestamps. */
export class PodLog {
  readonly lastLine: Result = new Result(false);
  tail = "";
  private readonly write = logOutput();
  /** The time of the last line, in a form that sorts; how many lines had it; and its second, as `sinceTime` takes it. */
  private last: { time: string; count: number; second: string } | undefined;
  private readonly stopFollowing = new AbortController();
  private following: Promise<void> | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly namespace: string,
    private readonly pod: string,
  ) {}

  /** Logs lines as they come, until `close`. */
  follow(): void {
    const { signal } = this.stopFollowing;
    const keepReading = async (): Promise<void> => {
      while (!signal.aborted) {
        // The last read, in `finish`, reports a log that cannot be read.
        await this.read(true, signal).catch(() => {});
        await sleep(PAUSE, null, { signal }).catch(() => {});
      }
    };
    this.following ??= keepReading();
  }

  async close(): Promise<void> {
    this.stopFollowing.abort();
    await this.following;
  }

  /** For a container that has exited: logs what is missing. Gives the error if the log cannot be read to its end. */
  async finish(signal: AbortSignal): Promise<unknown> {
    await this.close();
    for (let reads = 1; ; reads++) {
      try {
        return await this.read(false, signal);
      } catch (error) {
        signal.throwIfAborted();
        if (reads === MOST_READS) return error;
      }
      await sleep((reads * PAUSE) / MOST_READS, null, { signal });
    }
  }

  private async read(follow: boolean, signal: AbortSignal): Promise<void> {
    const take = this.lineTaker();
    const decoder = new TextDecoder();
    let partial = "";
    const sink = new Writable({
      write(chunk: Buffer, _encoding, done) {
        const lines = decoder.decode(chunk, { stream: true }).split(/(?<=\n)/);
        lines[0] = partial + lines[0];
        partial = lines.at(-1)!.endsWith("\n") ? "" : lines.pop()!;
        if (!signal.aborted) take(lines);
        done();
      },
    });
    // The client pipes the body, which passes on its end but not its failure.
    sink.on("pipe", (body: Readable) => body.on("error", (error) => sink.destroy(error)));
    const options = { follow, timestamps: true, ...(this.last && { sinceTime: this.last.second }) };
    const opening = this.cluster.logs.log(this.namespace, this.pod, CONTAINER, sink, options);
    try {
      await unlessAborted(Promise.all([opening, finished(sink)]), signal);
    } finally {
      opening.then((request) => request.abort()).catch(() => {});
    }
    if (!follow && partial !== "") take([partial]);
  }

  /** A stream starts at a whole second, so its first lines may have been logged already. */
  private lineTaker(): (lines: string[]) => void {
    let repeated = this.last && { ...this.last };
    return (lines) => {
      let text = "";
      for (const line of lines) {
        const [stamp = "", second, fraction = "", zone] = TIMESTAMP.exec(line) ?? [];
        const time = `${second}.${fraction.padEnd(9, "0")}`;
        if (repeated && (time < repeated.time || (time === repeated.time && repeated.count-- > 0))) continue;
        repeated = undefined;
        if (stamp)
          this.last = { time, count: time === this.last?.time ? this.last.count + 1 : 1, second: second! + zone };
        text += line.slice(stamp.length);
      }
      if (text === "") return;
      this.write(text);
      this.lastLine.add(text);
      this.tail = this.tail.slice(-STDERR_KEPT) + text;
    };
  }
}
