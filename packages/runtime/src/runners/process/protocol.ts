/**
 * What a supervisor and a worker process say to each other.
 *
 * Messages are lines of JSON on descriptor 3. Output travels on stdout, where children of the worker write too, so the
 * marks that say whose it is, and what to mask, travel there with it and keep their order.
 */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { StoredValue } from "../../graph/types.js";
import type { AttemptResult, Calls, Host, Job, Notes, Printed } from "../types.js";
import type { LogId } from "../../logs/types.js";
import type { CallReply } from "../../worker/calls.js";
import type { Progress } from "../../worker/deliver.js";
import type { Stop } from "../../worker/outcome.js";

/** A job that runs for this long is slow, so waiting tasks are better off with another process. */
export const SLOW_MS = 50;

/** How a job used its process: for quick work, mostly for short waits, or for long work or waits. */
export type Pace = "quick" | "pausing" | "slow";

/** Stands for the params of the run before, in this job or the last. They can be large, and seldom differ. */
export const SAME_PARAMS = "";

export interface Setup {
  type: "setup";
  /** The unpacked build. */
  folder: string;
  /** The file to which the worker appends its `JobRecord`s. */
  journal: string;
  /** Absent if blobs are reached through the supervisor. */
  blobFolder: string | undefined;
  /** Starts each `Mark`, which ends at a newline. */
  tag: string;
  /** The variables with names that the launching shell drops. */
  env: Record<string, string | undefined>;
  callTimeout: number;
  killGrace: number;
  /** The port of `Inspection`. */
  inspectPort: number | undefined;
  isTrial: boolean | undefined;
}

export interface JobMessage extends Pick<Job, "runs" | "attempts" | "baseUrl"> {
  type: "job";
  /** Rises with each job of a runner. */
  job: number;
  /** No attempt starts after this `monotonicNow()`, except the first of a job that follows none. */
  startBy: number;
  /** Whether it was reserved while the process had another job, whose end it waits for. */
  follows: boolean;
  /** A shared job has one attempt. */
  shared: boolean;
}

export type ToWorker =
  | Setup
  | JobMessage
  | { type: "stop"; job: number; index: number; stop: Stop }
  | { type: "call"; id: number; name: keyof Calls; request: unknown }
  | { type: "answer"; id: number; value?: unknown; bulk?: string; error?: string }
  /** Secrets that other processes have read, which could arrive here in a result. */
  | { type: "secrets"; secrets: string[] }
  | { type: "ping" };

/** A step of a job. */
export type JobRecord =
  /** Written before the attempt's code starts, and again once it has finished `loading` its DAG. */
  | { type: "started"; job: number; index: number; at: number; loading: boolean }
  | { type: "noted"; job: number; index: number; notes: Notes | undefined }
  /** With `closes`, its log is complete once that many `close` marks have been read. With `spoiled`, the process must go. */
  | { type: "ended"; job: number; index: number; result: AttemptResult; closes?: number; spoiled?: boolean }
  /** No attempt from `next` on has started or will. The job's `PrintedRecord`s took `printedBytes` of the journal. */
  | { type: "closed"; job: number; next: number; pace: Pace; printedBytes: number };

/** Comes before an attempt's `ended`, in the journal alone. It serves if the supervisor dies before it has the output. */
export interface PrintedRecord {
  type: "printed";
  job: number;
  index: number;
  printed: Printed;
}

/** What a worker may ask of its supervisor. */
export interface Services extends Host {
  logTail(log: LogId): Promise<string>;
  writeBlob(runId: string, encoded: string): Promise<StoredValue>;
  readBlob(handle: StoredValue): Promise<string>;
  removeBlob(handle: StoredValue): Promise<void>;
}

export type FromWorker =
  | JobRecord
  | { type: "ready" | "pong" }
  /** `bulk` is the last argument. */
  | { type: "ask"; id: number; service: keyof Services; args: unknown[]; bulk?: string }
  | { type: "progress"; id: number; progress: Progress }
  | { type: "reply"; id: number; reply: CallReply; closes: number }
  /** The process should finish what it has, and be given no more. */
  | { type: "spoiled" }
  /** Its shared jobs have begun or ceased to keep its core busy. */
  | { type: "saturated"; isSaturated: boolean }
  /** Its journal has refused a step, so its results are nowhere else until the store has them. */
  | { type: "unjournaled" }
  /** It waits for a debugger at this address. */
  | { type: "debuggable"; url: string }
  /** Code that an ended attempt left behind has begun or ceased to run, while another attempt has the process. */
  | { type: "leftover"; isRunning: boolean }
  /** Why the process is about to exit. */
  | { type: "dying"; error: ErrorInfo };

export type Mark =
  /** What follows belongs to this scope, up to the next `open` or its `close`. */
  | { type: "open"; scope: number; log: LogId | undefined }
  | { type: "close"; scope: number }
  | { type: "secret"; secret: string };

/** Milliseconds on a clock that all processes of a machine share, and that nobody sets. */
export function monotonicNow(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

/** A message as it is sent. */
export function line(message: ToWorker | FromWorker | Mark | PrintedRecord): string {
  return `${JSON.stringify(message)}\n`;
}

/** A message with an XCom encoding behind a tab, which JSON never holds. Escaping it again would double its cost. */
export function lineWithBulk(message: ToWorker | FromWorker, bulk: string): string {
  return bulk.includes("\n") ? line({ ...message, bulk } as ToWorker) : `${JSON.stringify(message)}\t${bulk}\n`;
}

function parseLine(text: string): unknown {
  const tab = text.indexOf("\t");
  return tab < 0 ? JSON.parse(text) : { ...JSON.parse(text.slice(0, tab)), bulk: text.slice(tab + 1) };
}

/** Makes a function that takes chunks of a stream of lines and hands on each message. It keeps no chunk. */
export function messageReader<Message>(onMessage: (message: Message) => void): (chunk: Buffer) => void {
  let partial: Buffer[] = [];
  return (chunk) => {
    const end = chunk.lastIndexOf(10);
    const whole = end < 0 || partial.length === 0 ? chunk : Buffer.concat([...partial, chunk]);
    if (end >= 0) partial = [];
    if (end + 1 < chunk.length) partial.push(Buffer.from(chunk.subarray(end + 1)));
    if (end < 0) return;
    const lines = whole.toString("utf8", 0, whole.length - chunk.length + end).split("\n");
    for (const text of lines) onMessage(parseLine(text) as Message);
  };
}
