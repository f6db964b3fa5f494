import type { Reason } from "../graph/types.js";
import type { Event, Ready, Write } from "../machine/types.js";
import type { Job, JobPlace, Lane, Placement, Runner } from "../runners/types.js";
import type { JobRow } from "../store/rows.js";

interface Placed {
  lane: Lane;
  state: "acquired" | "started" | "released";
  row?: JobRow | undefined;
}

/** The lane of each of the machine's jobs, from its reservation until its last result is on disk. */
export class Jobs {
  readonly #placed = new Map<number, Placed>();
  /** What aborts each adopted attempt, by its job. */
  readonly #adopted = new Map<number, () => void>();

  constructor(
    private readonly runner: Runner,
    private readonly post: (event: Event) => void,
  ) {}

  readonly acquire = (placement: Placement, job: number, isQuick: boolean): Reason | undefined => {
    const lane = this.runner.acquire(placement, isQuick);
    if ("type" in lane) return lane;
    this.#placed.set(job, { lane, state: "acquired" });
    return undefined;
  };

  /** Before the commit: tells each new job's lane of it, and gives the rows that lanes keep in the store. */
  prepare({ reserved, concluded }: Ready): Write[] {
    const writes: Write[] = [];
    for (const job of reserved) {
      const placed = this.#placed.get(job.id)!;
      placed.row = placed.lane.prepare(job);
      if (placed.row) writes.push({ table: "jobs", row: placed.row, remove: false });
    }
    for (const id of concluded) {
      const placed = this.#placed.get(id)!;
      if (placed.state === "acquired") release(placed);
      if (placed.row) writes.push({ table: "jobs", row: placed.row, remove: true });
    }
    return writes;
  }

  committed({ concluded }: Ready): void {
    for (const id of concluded) {
      this.#placed.get(id)!.lane.recorded();
      this.#placed.delete(id);
    }
  }

  /** After a failed commit: gives back the lanes of the jobs that it reserved. */
  revoke({ reserved }: Ready): void {
    for (const { id } of reserved) release(this.#placed.get(id)!);
  }

  start(job: Job): void {
    const placed = this.#placed.get(job.id)!;
    placed.state = "started";
    placed.lane.run(job, {
      ended: (index, result) => this.post({ type: "ended", job: job.id, index, result }),
      noted: (index, notes) => this.post({ type: "noted", job: job.id, index, notes }),
    });
  }

  adopt(job: number, where: JobPlace): void {
    const abort = this.runner.adopt!(where, {
      ended: (index, result) => {
        this.#adopted.delete(job);
        this.post({ type: "ended", job, index, result });
      },
      noted: (index, notes) => this.post({ type: "noted", job, index, notes }),
    });
    this.#adopted.set(job, abort);
  }

  abort(job: number, index: number): void {
    this.#adopted.get(job)?.();
    const placed = this.#placed.get(job);
    if (placed?.state === "started") placed.lane.abort(index);
  }
}

function release(placed: Placed): void {
  placed.state = "released";
  placed.lane.release();
}
