/** One identity of a `taskflow worker`: from its registration until it leaves or is fenced off. */
import { waitAtMost } from "../../clock.js";
import { createProcessRunner, type ProcessRunner } from "../process/runner.js";
import type { ProcessLane } from "../process/lanes.js";
import type { Placement } from "../types.js";
import { markDraining, registerWorker } from "../../store/workers.js";
import { salvageJournals } from "./salvage.js";
import { createHost } from "../host.js";
import { registerOwner, type Owner } from "../../store/owners.js";
import type { Store } from "../../store.js";
import { patient, patiently } from "../../store/patience.js";
import type { Broker, Ticket } from "./broker.js";
import { unstarted } from "../recovered.js";
import { ClaimedJob } from "./claimed-job.js";
import { WorkerJobs } from "../../store/jobs.js";
import { channelOf, Listener } from "../../store/signals.js";

const LAST_REPORT_TIMEOUT = 5000;

export interface WorkerSettings {
  name: string;
  queues: readonly string[];
  concurrency: number;
}

export class WorkerTerm {
  readonly #jobs: WorkerJobs;
  readonly #runner: ProcessRunner;
  /** By id, from the ticket's arrival. A job is here only once it is claimed. */
  readonly #taken = new Map<string, ClaimedJob | undefined>();
  #waitingForLane: (() => void)[] = [];
  #listener: Listener | undefined;
  /** The version of the store's secrets that its processes know. */
  #secrets: string | undefined;
  #over = false;

  private constructor(
    private readonly store: Store,
    private readonly settings: WorkerSettings,
    private readonly owner: Owner,
  ) {
    const { project, logs, blobs } = store;
    const options = {
      project,
      logs,
      blobs,
      builds: patient(store.builds),
      host: createHost(store),
      parallelism: settings.concurrency,
    };
    this.#jobs = new WorkerJobs(store.db, owner.id, () => this.#listener?.hears === true);
    this.#runner = createProcessRunner(options, {
      ownerId: owner.id,
      lease: owner.lease,
      onCapacity: () => this.#laneMayBeFree(),
    });
  }

  /** `onLapsed` is called if its lease runs out, `onLost` if it is fenced off, and `onTicket` with what a scheduler hands it directly. */
  static async begin(
    store: Store,
    settings: WorkerSettings,
    { signals }: Broker,
    { onLost, onLapsed, onTicket }: { onLost: () => void; onLapsed: () => void; onTicket: (ticket: Ticket) => void },
  ): Promise<WorkerTerm> {
    const owner = await registerOwner(store.db, store.project.home, "worker", onLost);
    owner.lease!.onLapsed = onLapsed;
    const term = new WorkerTerm(store, settings, owner);
    const hear = (signal: string): void =>
      signal === "" ? void term.check().catch(() => {}) : onTicket(JSON.parse(signal) as Ticket);
    const channels = { [channelOf(owner.id)]: hear, ...signals?.channels };
    const listener = (term.#listener = new Listener(store.project.database!, store.db, channels));
    if (signals) signals.areHeard = () => listener.hears;
    await listener.start();
    await registerWorker(store.db, owner.id, settings).catch(async (error: unknown) => {
      await term.end();
      throw error;
    });
    return term;
  }

  /** Runs the ticket's job, unless it is already claimed or taken back. The claim comes last, when nothing is left to wait for. */
  async take(ticket: Ticket): Promise<void> {
    const { id } = ticket;
    if (this.#taken.has(id)) return;
    this.#taken.set(id, undefined);
    try {
      const lane = await this.#lane(ticket);
      if (!lane) return;
      // The journal hears of the job before the store does, so that it can prove that a claimed job never began.
      lane.prepare({ ticket: id, runs: [], attempts: [] });
      let claimed: ClaimedJob | undefined;
      try {
        const { job, secrets } = (await patiently(() => this.#jobs.claim(id))) ?? {};
        if (job && secrets !== this.#secrets) {
          await this.#runner.learnSecrets();
          this.#secrets = secrets;
        }
        if (job && !this.#over) claimed = new ClaimedJob(id, job, lane, { name: this.settings.name, jobs: this.#jobs });
        else if (job) await this.#jobs.report(id, { ended: job.attempts.map(unstarted), noted: {} }, true);
      } finally {
        if (!claimed) lane.release();
      }
      this.#taken.set(id, claimed);
      await claimed?.finished;
      lane.recorded();
    } finally {
      this.#taken.delete(id);
      this.#laneMayBeFree();
    }
  }

  async #lane(placement: Placement): Promise<ProcessLane | undefined> {
    while (!this.#over) {
      const lane = this.#runner.acquire(placement);
      if (!("type" in lane)) return lane;
      await new Promise<void>((resolve) => this.#waitingForLane.push(resolve));
    }
    return undefined;
  }

  #laneMayBeFree(): void {
    for (const wake of this.#waitingForLane.splice(0)) wake();
  }

  /** Aborts what a scheduler has cancelled, and every job that the store no longer has. Then speaks for dead neighbours. */
  async check(): Promise<void> {
    const running = [...this.#taken];
    const wanted = await this.#jobs.wanted();
    for (const [id, job] of running) job?.abort(wanted.get(id));
    await salvageJournals(this.store.db, this.store.project.home);
  }

  async markDraining(): Promise<void> {
    await markDraining(this.store.db, this.owner.id);
  }

  /** Kills what still runs, and only then gives up the identity, which frees those attempts' slots. */
  async end(): Promise<void> {
    this.#over = true;
    this.#laneMayBeFree();
    await this.#runner.close();
    const reported = Promise.allSettled([...this.#taken.values()].map(async (job) => job?.finished));
    await waitAtMost(LAST_REPORT_TIMEOUT, reported);
    await Promise.allSettled([this.#runner.forget(this.owner.id), this.owner.leave(true), this.#listener?.close()]);
  }
}
