/** A runner whose attempts run no code: each ends as `AttemptReplay` says, when the virtual clock has moved on. */
import type { Clock } from "../clock.js";
import type { Reason } from "../graph/types.js";
import { type Capacity, roomFor } from "../runners/remote/capacity.js";
import type { Job, JobListener, Lane, Placement, Recovered, Runner } from "../runners/types.js";
import type { AttemptReplay } from "./replay.js";
import type { Tally } from "./tally.js";

/** A number of local processes, or the remote workers. */
export type LaneSupply = number | readonly Capacity[];

export class ReplayRunner implements Runner {
  /** How many lanes are in use, by queue. Local processes serve any queue, and count under "". */
  readonly #used = new Map<string, number>();

  constructor(
    private readonly lanes: LaneSupply,
    private readonly clock: Clock,
    private readonly replay: AttemptReplay,
    private readonly tally: Tally,
  ) {}

  acquire({ queue, isolation }: Placement): Lane | Reason {
    const { lanes } = this;
    const used = this.#used;
    const name = typeof lanes === "number" ? (isolation === "shared" ? "shared" : "") : queue;
    if (typeof lanes !== "number" && roomFor(queue, lanes, used) <= 0) return { type: "worker", queue };
    if (typeof lanes === "number" && name === "" && (used.get(name) ?? 0) >= lanes) return { type: "process" };
    used.set(name, (used.get(name) ?? 0) + 1);
    const release = (): void => void used.set(name, used.get(name)! - 1);
    let abort: () => void;
    return {
      run: (job, listener) => (abort = this.#run(job, listener, release)),
      abort: () => abort(),
      release,
      prepare: () => undefined,
      recorded() {},
    };
  }

  /** Gives the function that aborts it. A result has no `startedAt`, so the machine never puts two attempts in a job. */
  #run(job: Job, listener: JobListener, release: () => void): () => void {
    const { clock, tally } = this;
    const request = job.attempts[0]!;
    let { duration, outcome } = this.replay.attempt(job.runs[0]!, request);
    let isOver = false;
    const end = (): void => {
      if (isOver) return;
      isOver = true;
      release();
      tally.use(job, -1);
      listener.ended(0, { outcome, startedAt: 0, endedAt: clock.now() });
    };
    tally.use(job, 1);
    if (request.notesCall) listener.noted(0, { called: true });
    clock.at(clock.now() + duration, end);
    return () => {
      outcome = { type: "aborted" };
      end();
    };
  }

  async recover(): Promise<Recovered[]> {
    return [];
  }

  async forget(): Promise<void> {}

  async close(): Promise<void> {}
}
