import { openSync } from "node:fs";
import { RelayLog } from "../relay-log.js";
import type { Stop } from "../../../worker/outcome.js";
import { Job } from "./job.js";
import { SAME_PARAMS, type JobMessage } from "../protocol.js";
import type { WorkerState } from "./state.js";

/** The jobs of one worker process, and the files that they share. */
export class Jobs {
  private readonly running = new Map<number, Job>();
  private lastParams = SAME_PARAMS;
  private readonly journal: number;
  /** Made for the first relay. If it cannot be, followers are left to the scheduler. */
  private relayLog: Promise<RelayLog | undefined> | undefined;

  constructor(private readonly state: WorkerState) {
    this.journal = openSync(state.setup.journal, "a");
  }

  stop(job: number, index: number, stop: Stop): void {
    this.running.get(job)?.stop(index, stop);
  }

  async run(message: JobMessage): Promise<void> {
    const { state } = this;
    for (const run of message.runs)
      this.lastParams = run.params = run.params === SAME_PARAMS ? this.lastParams : run.params;
    const relayLog = message.attempts.at(-1)!.follows
      ? await (this.relayLog ??= RelayLog.create(state.setup.journal).catch(() => undefined))
      : undefined;
    const job = new Job(state, message, this.journal, relayLog);
    this.running.set(message.job, job);
    await job.run();
    this.running.delete(message.job);
  }
}
