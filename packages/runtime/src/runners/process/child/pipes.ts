/** The worker's ends of its pipes. Writes block, so that nothing is lost if the next statement spins or exits. */
import fs from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import { setImmediate } from "node:timers";
import { TaskflowError } from "@taskflow/sdk/errors";
import { codeOf } from "../../../blobs/disk.js";
import { line, lineWithBulk, messageReader, type FromWorker, type Services, type ToWorker } from "../protocol.js";

const CHANNEL = 3;

// Taken before `Output` wraps it.
const { writeSync } = fs;
const pause = new Int32Array(new SharedArrayBuffer(4));

/** Writes all of `data`, waiting while the pipe is full. */
export function writeAll(fd: number, data: string | Uint8Array): void {
  let rest = data;
  for (;;) {
    try {
      const written = typeof rest === "string" ? writeSync(fd, rest) : writeSync(fd, rest);
      if (written === Buffer.byteLength(rest)) return;
      rest = (typeof rest === "string" ? Buffer.from(rest) : rest).subarray(written);
    } catch (error) {
      if (codeOf(error) === "EPIPE") killGroup();
      if (codeOf(error) !== "EAGAIN") throw error;
      Atomics.wait(pause, 0, 0, 0.2);
    }
  }
}

/** Ends this process and its children. */
function killGroup(): void {
  process.kill(-process.pid, "SIGKILL");
}

/** The lines that `sendSoon` has yet to send. */
let unsent = "";

export function sendLines(lines: string): void {
  const text = unsent + lines;
  unsent = "";
  if (text !== "") writeAll(CHANNEL, text);
}

/** Sends lines with the others of this turn of the event loop. It is for those that the journal has too. */
export function sendSoon(lines: string): void {
  if (unsent === "") setImmediate(sendLines, "");
  unsent += lines;
}

export function send(message: FromWorker): void {
  sendLines(line(message));
}

const questions = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
let lastQuestion = 0;
let asking = { since: 0, total: 0 };

/** How many questions were asked so far, and for how many milliseconds any was open. */
export function askedSoFar(): { count: number; time: number } {
  return { count: lastQuestion, time: asking.total + (questions.size > 0 ? performance.now() - asking.since : 0) };
}

/** Comes before a question opens or closes. */
function noteAsking(): void {
  asking = { total: askedSoFar().time, since: performance.now() };
}

function ask(service: keyof Services, ...args: unknown[]): Promise<unknown> {
  return new Promise((resolve, reject) => {
    noteAsking();
    questions.set(++lastQuestion, { resolve, reject });
    const question = { type: "ask", id: lastQuestion, service, args } as const;
    const bulk = service === "writeBlob" ? (args.pop() as string) : undefined;
    sendLines(bulk === undefined ? line(question) : lineWithBulk(question, bulk));
  });
}

/** Each method asks the supervisor for the service of its name. */
export const services: Services = new Proxy({} as Services, {
  get: (_, name: keyof Services) => ask.bind(undefined, name),
});

/** Hands on the supervisor's messages, except its answers. When the supervisor is gone, so is this process group. */
export function listen(onMessage: (message: ToWorker) => void): void {
  const buffer = Buffer.allocUnsafe(1 << 16);
  const read = messageReader<ToWorker>((message) => {
    if (message.type !== "answer") return onMessage(message);
    const question = questions.get(message.id);
    noteAsking();
    questions.delete(message.id);
    if (message.error === undefined) question?.resolve(message.bulk ?? message.value);
    else question?.reject(new TaskflowError("failed", message.error));
  });
  const onread = { buffer, callback: (length: number) => read(buffer.subarray(0, length)) };
  const options = { fd: CHANNEL, writable: false, onread };
  new Socket(options as SocketConstructorOpts).on("error", killGroup).on("end", killGroup);
}
