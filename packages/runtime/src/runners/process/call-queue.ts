/**
 * Sends calls to worker processes. A build's calls overlap in one process, which no task uses meanwhile. If that process
 * dies or is blocked, those that it had are repeated, each alone, so that only the guilty one fails.
 */
import { errorInfo, TaskflowError, type ErrorInfo } from "@taskflow/sdk/errors";
import type { CallReply, CallRequest, CallResult } from "../../worker/calls.js";
import { logOf, receiverName, type Progress } from "../../worker/deliver.js";
import { errorText } from "../../worker/errors.js";
import { timeoutError } from "../../worker/outcome.js";
import { line, type FromWorker } from "./protocol.js";
import type { ProcessPool } from "./process-pool.js";
import type { Calls } from "../types.js";
import type { Tenant, WorkerProcess } from "./worker-process.js";

const PING_EVERY_MS = 250;
/** A process that is silent for this long gets no new calls. */
const BUSY_MS = 750;
/** A process that is silent for this long is killed, if it holds up more than one call. */
const BLOCKED_MS = 3000;
/** How long a call waits for a busy process before it starts one. A job of quick tasks ends sooner. */
const PATIENCE_MS = 25;
/** How many processes may be repeating a call alone. */
const MOST_ALONE = 8;

const SUBJECTS: Record<keyof Calls, string> = {
  parseParams: "Parsing the params",
  instancePolicy: "policies.taskInstance",
  deliver: "The callback",
  readValue: "Reading a value",
  computeValue: "Computing a value",
  readConnection: "Reading a connection",
  deleteValues: "Deleting a value",
};

interface Call {
  id: number;
  build: string;
  name: keyof Calls;
  request: unknown;
  progress?: Progress | undefined;
  settle(reply: CallReply): void;
}

/** A process that runs calls. It is pinged, because one that spins cannot time them out by itself. */
class CallProcess implements Tenant {
  readonly calls = new Map<number, Call>();
  /** Whether it was killed because its only call ran out of time. */
  timedOut = false;
  /** Counted in pings, so that time for which this process was itself held up is not. */
  private silence = 0;
  /** The calls of one turn leave in one write. */
  private readonly unsent: Call[] = [];
  /** The pipe is read first, since a write to a dead process discards the replies that wait there. */
  private readonly pinger = setInterval(() => setImmediate(() => this.calls.size > 0 && this.ping()), PING_EVERY_MS);

  constructor(
    readonly worker: WorkerProcess,
    private readonly timeout: number,
    private readonly onEnd: (host: CallProcess, death?: ErrorInfo) => void,
  ) {
    worker.tenant = this;
  }

  get takesMore(): boolean {
    return !this.worker.spoiled && this.silence < BUSY_MS;
  }

  send(call: Call): void {
    this.calls.set(call.id, call);
    if (this.unsent.length === 0) queueMicrotask(() => this.flush());
    this.unsent.push(call);
  }

  private flush(): void {
    try {
      this.worker.send(
        this.unsent
          .splice(0)
          .map(({ id, name, request }) => line({ type: "call", id, name, request }))
          .join(""),
      );
    } catch (error) {
      // The calls are then repeated alone, so that only one that is too long to send fails.
      this.worker.kill(errorInfo(error));
    }
  }

  onMessage(message: FromWorker): void {
    this.silence = 0;
    const call = "id" in message ? this.calls.get(message.id) : undefined;
    if (call && message.type === "progress") call.progress = message.progress;
    if (!call || message.type !== "reply") return;
    this.worker.proven = true;
    this.calls.delete(call.id);
    const flushed = this.worker.collector.flushed(message.closes);
    if (this.calls.size === 0) this.end();
    if (flushed) void flushed.then(() => call.settle(message.reply));
    else call.settle(message.reply);
  }

  onDeath(error: ErrorInfo): void {
    this.end(error);
  }

  private end(death?: ErrorInfo): void {
    clearInterval(this.pinger);
    this.onEnd(this, death);
  }

  private ping(): void {
    if (this.silence === 0) this.worker.send({ type: "ping" });
    this.silence += PING_EVERY_MS;
    const limit = this.calls.size > 1 ? Math.min(BLOCKED_MS, this.timeout) : this.timeout;
    if (this.silence <= limit + PING_EVERY_MS) return;
    const [first] = this.calls.values();
    this.timedOut = this.calls.size === 1;
    this.worker.kill(timeoutError(subjectOf(first!), this.timeout));
  }
}

export class CallQueue {
  private waiting: Call[] = [];
  private suspects: Call[] = [];
  /** By build. */
  private readonly open = new Map<string, CallProcess>();
  private readonly alone = new Set<CallProcess>();
  /** By build, the timers of those whose calls wait for a busy process. */
  private readonly patience = new Map<string, NodeJS.Timeout>();
  private lastCall = 0;

  /** @param onFree Hears that a process went back to the pool. */
  constructor(
    private readonly pool: ProcessPool,
    private readonly timeout: number,
    private readonly onFree: () => void,
  ) {}

  call<Name extends keyof Calls>(build: string, name: Name, request: CallRequest<Name>): Promise<CallResult<Name>> {
    return new Promise((resolve, reject) => {
      const settle = (reply: CallReply): void => {
        if ("value" in reply) resolve(reply.value as CallResult<Name>);
        else reject(callFailure(name, reply.error));
      };
      const call = { id: ++this.lastCall, build, name, request, settle };
      if (!this.place(call, false)) this.waiting.push(call);
    });
  }

  /** Places the calls that wait for a process. */
  dispatch(): void {
    if (this.waiting.length > 0) this.waiting = this.waiting.filter((call) => !this.place(call, false));
    if (this.suspects.length > 0) this.suspects = this.suspects.filter((call) => !this.place(call, true));
  }

  /** Returns false if the call must wait. */
  private place(call: Call, alone: boolean): boolean {
    const { build } = call;
    const closed = this.pool.closed ? { name: "Error", message: "The scheduler has stopped." } : undefined;
    if (!closed && alone && this.alone.size >= MOST_ALONE) return false;
    const host = closed ? undefined : this.processFor(build, alone);
    const error = closed ?? this.pool.failure(build);
    if (host) host.send(call);
    else if (error) call.settle({ error });
    else if (this.pool.has(build)) this.startLater(build);
    else this.pool.start(build);
    return Boolean(host ?? error);
  }

  private startLater(build: string): void {
    if (this.patience.has(build) || this.pool.startingCount(build) > 0) return;
    const start = (): void => {
      if (this.patience.get(build) !== timer) return;
      this.patience.delete(build);
      if (this.pool.startingCount(build) === 0) this.pool.start(build);
    };
    // The ends of jobs that are waiting in the pipes are read first.
    const timer = setTimeout(() => setImmediate(start), PATIENCE_MS).unref();
    this.patience.set(build, timer);
  }

  private processFor(build: string, alone: boolean): CallProcess | undefined {
    const open = this.open.get(build);
    if (!alone && open?.takesMore) return open;
    const worker = this.pool.take(build);
    const host = worker && new CallProcess(worker, this.timeout, (...end) => this.ended(...end));
    if (host) this.patience.delete(build);
    if (host && alone) this.alone.add(host);
    else if (host) this.open.set(build, host);
    return host;
  }

  private ended(host: CallProcess, death: ErrorInfo | undefined): void {
    const { worker } = host;
    const isGuilty = this.alone.delete(host) || (host.timedOut && host.calls.size === 1);
    if (this.open.get(worker.build) === host) this.open.delete(worker.build);
    this.pool.giveBack(worker);
    for (const call of host.calls.values()) {
      if (death && isGuilty && !this.pool.closed) this.fail(call, death, worker);
      else this.suspects.push(repeatOf(call));
    }
    this.dispatch();
    this.onFree();
  }

  /** A delivery goes on with the receivers after the one that took the process down. */
  private fail(call: Call, error: ErrorInfo, { collector }: WorkerProcess): void {
    if (call.name !== "deliver") return call.settle({ error });
    const request = call.request as CallRequest<"deliver">;
    const log = logOf(request.event);
    const logged = log
      ? collector.append(log, Buffer.from(`${subjectOf(call)} failed: ${errorText(error)}`))
      : Promise.resolve();
    const { done, current } = call.progress ?? { done: request.done, current: undefined };
    const settle = (reply: CallReply): void => {
      const rest = "value" in reply ? (reply.value as CallResult<"deliver">) : { done };
      const value = { ...rest, done: rest.done.filter((each) => each !== current), error, isFinal: false };
      void logged.then(() => call.settle({ value }));
    };
    if (current === undefined) settle({ error });
    else this.waiting.push({ ...repeatOf(call), request: { ...request, done: [...done, current] }, settle });
  }
}

/** The call as it is sent again, without the receivers that have succeeded. */
function repeatOf({ id, build, name, request, progress, settle }: Call): Call {
  return { id, build, name, settle, request: progress ? { ...(request as object), done: progress.done } : request };
}

function subjectOf({ name, request }: Call): string {
  return name === "deliver" ? receiverName(request as CallRequest<"deliver">) : SUBJECTS[name];
}

/** The stack is part of the message, as it is the only pointer into the user's code. */
function callFailure(name: keyof Calls, error: ErrorInfo): TaskflowError {
  const isOurs = error.stack === undefined || error.name === "TaskflowError" || error.name === "TimeoutError";
  return new TaskflowError("failed", isOurs ? error.message : `${SUBJECTS[name]} failed: ${error.stack}`);
}
