import { clearTimeout, setTimeout } from "node:timers";
import { LONGEST_TIMEOUT } from "@taskflow/sdk/duration";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Caller, Calls, Runner, Job, JobListener, Lane, Recovered } from "../types.js";
import type { Clock } from "../../clock.js";
import { Attempt } from "../../worker/attempt.js";
import { type CallRequest, type CallResult, runCall } from "../../worker/calls.js";
import type { Stop } from "../../worker/outcome.js";
import type { Surroundings } from "../../worker/surroundings.js";

/** How long after a job's start its next attempt may still start, in milliseconds. */
const START_WINDOW_MS = 10;
/** How long a method may take to heed its aborted signal, in milliseconds. It cannot be killed, so it is then left. */
const GRACE = 200;

/** By index in a job: how to stop an attempt that is running, or null for one that has ended or must not start. */
type Stops = (((stop: Stop) => void) | null)[];

/** Runs attempts and calls in this process, with the code that workers use. */
export class InProcessRunner implements Runner, Caller {
  /** How many jobs and calls are under way. */
  busy = 0;
  private readonly attempts = new Set<Attempt>();

  constructor(
    private readonly around: Surroundings,
    private readonly clock: Clock,
    /** Hears that an attempt or a call has ended. */
    private readonly onEnd: () => void,
  ) {}

  acquire(): Lane {
    const stops: Stops = [];
    return {
      run: (job, listener) => void this.track(this.runJob(job, listener, stops)),
      abort(index) {
        if (stops[index]) stops[index]({});
        else stops[index] = null;
      },
      prepare: () => undefined,
      release() {},
      recorded() {},
    };
  }

  async call<Name extends keyof Calls>(
    _build: string,
    name: Name,
    request: CallRequest<Name>,
  ): Promise<CallResult<Name>> {
    const reply = await this.track(runCall(this.around, name, request));
    if ("error" in reply) throw new TaskflowError("failed", reply.error.message);
    return reply.value;
  }

  async recover(): Promise<Recovered[]> {
    return [];
  }

  async forget(): Promise<void> {}

  async close(): Promise<void> {
    for (const attempt of this.attempts) {
      attempt.stop({});
      attempt.abandon(undefined);
    }
  }

  private async track<T>(work: Promise<T>): Promise<T> {
    this.busy++;
    try {
      return await work;
    } finally {
      this.busy--;
      this.onEnd();
    }
  }

  private async runJob(job: Job, listener: JobListener, stops: Stops): Promise<void> {
    let next = 0;
    const giveBack = (index: number): void =>
      listener.ended(index, { outcome: { type: "unstarted" }, startedAt: 0, endedAt: 0 });
    const deadline = setTimeout(() => {
      while (next < job.attempts.length) giveBack(next++);
      this.onEnd();
    }, START_WINDOW_MS);

    while (next < job.attempts.length) {
      const index = next++;
      if (stops[index] === null) {
        giveBack(index);
        continue;
      }
      const request = job.attempts[index]!;
      const attempt = new Attempt(this.around, job.runs[request.run]!, request, job.baseUrl);
      if (request.notesCall) attempt.notes.onChange = () => listener.noted(index, attempt.notes.read()!);
      const timers: NodeJS.Timeout[] = [];
      const stop = (why: Stop): void => {
        attempt.stop(why);
        timers.push(setTimeout(() => attempt.abandon(undefined), GRACE));
      };
      const { timeout } = request;
      if (timeout !== undefined) timers.push(setTimeout(stop, Math.min(timeout, LONGEST_TIMEOUT), { timeout }));
      stops[index] = stop;
      this.attempts.add(attempt);
      const startedAt = this.clock.now();
      const result = await attempt.run();
      this.attempts.delete(attempt);
      stops[index] = null;
      timers.forEach((timer) => clearTimeout(timer));
      listener.ended(index, { ...result, startedAt, endedAt: this.clock.now() });
      this.onEnd();
    }
    clearTimeout(deadline);
  }
}
