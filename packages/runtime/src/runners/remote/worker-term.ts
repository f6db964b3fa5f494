/** One identity of a `taskflow worker`: from its registration until it leaves or is fenced off. */
import { waitAtMost } from "../../clock.js";
import { createProcessRunner, type ProcessRunner } from "../process/runner.js";
import type { ProcessLane } from "../process/lanes.js";
import { monotonicNow } from "../process/protocol.js";
import type { Job, Placement } from "../types.js";
import { markDraining, registerWorker } from "../../store/workers.js";
import { salvageJournals } from "./salvage.js";
import { createHost } from "../host.js";
import { registerOwner, type Owner } from "../../store/owners.js";
import type { Store } from "../../store.js";
import { patiently } from "../../store/patience.js";
import type { Broker, Ticket } from "./broker.js";
import { ClaimedJob } from "./claimed-job.js";
import { HeldLogs } from "./held-logs.js";
import type { LogStore } from "../../logs/types.js";
import { DatabaseLogStore } from "../../store/logs.js";
import { type Claim, WorkerJobs } from "../../store/jobs.js";
import { channelOf } from "../../store/channel.js";
import { Listener } from "../../store/signals.js";

const LAST_REPORT_TIMEOUT = 5000;

export interface WorkerSettings {
  name: string;
  queues: readonly string[];
  concurrency: number;
}

/** A job that a scheduler has claimed for this `term`. `claim` is absent if the job was too long for a signal. */
export interface Handover {
  term: WorkerTerm;
  claim: Claim | undefined;
}

export class WorkerTerm {
  readonly #jobs: WorkerJobs;
  readonly #logs: HeldLogs;
  readonly #runner: ProcessRunner;
  /** By id, from the ticket's arrival. A job is here only once it is claimed. */
  readonly #taken = new Map<string, ClaimedJob | undefined>();
  /** The jobs that the store said were this worker's at the last check, and that it had not heard of. */
  #unheardOf: string[] = [];
  /** Those that it has given back for that reason. Their signals may still come. */
  readonly #givenBack = new Set<string>();
  #waitingForLane: (() => void)[] = [];
  #listener: Listener | undefined;
  #over = false;

  private constructor(
    private readonly store: Store,
    private readonly settings: WorkerSettings,
    private readonly owner: Owner,
  ) {
    const { project, blobs, builds } = store;
    const held = (this.#logs = new HeldLogs(new DatabaseLogStore(store.db, patiently)));
    const logs: LogStore = {
      ...store.logs,
      append: (id, bytes) => held.hold([{ id, bytes }]),
      appendAll: (pieces) => held.hold(pieces),
    };
    const options = {
      project,
      logs,
      blobs,
      builds,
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
    {
      onLost,
      onLapsed,
      onTicket,
    }: { onLost: () => void; onLapsed: () => void; onTicket: (ticket: Ticket, handover: Handover) => void },
  ): Promise<WorkerTerm> {
    const owner = await registerOwner(store.db, store.project.home, "worker", onLost);
    owner.lease!.onLapsed = onLapsed;
    const term = new WorkerTerm(store, settings, owner);
    const hear = (signal: string): void => {
      if (signal === "") return void term.check().catch(() => {});
      const [secrets, ticketText, job] = signal.split("\n") as [string, string, string?];
      const ticket = JSON.parse(ticketText) as Ticket;
      const claim = job === undefined ? undefined : { job: JSON.parse(job) as Job, secrets };
      if (!term.#givenBack.has(ticket.id)) onTicket(ticket, { term, claim });
    };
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

  /**
   * Runs the ticket's job, unless it is already claimed or taken back. The claim comes last, when nothing is left to wait
   * for. A job that was `handed` over needs none, as long as nobody can have fenced this worker off.
   */
  async take(ticket: Ticket, handed?: Claim): Promise<void> {
    const { id } = ticket;
    if (this.#taken.has(id)) return;
    this.#taken.set(id, undefined);
    let claimed: ClaimedJob | undefined;
    const lane = await this.#lane(ticket);
    try {
      // The journal hears of the job before it begins, so that it can prove that a claimed job never did.
      lane?.prepare({ ticket: id, runs: [], attempts: [] });
      const isSafe = handed && monotonicNow() < this.owner.lease!.safeUntil;
      const { job, secrets } = (lane && (isSafe ? handed : await patiently(() => this.#jobs.claim(id)))) ?? {};
      if (job) await this.#runner.learnSecrets(secrets);
      const worker = { name: this.settings.name, jobs: this.#jobs, logs: this.#logs };
      if (job && !this.#over) claimed = new ClaimedJob(id, job, lane!, worker);
      else if (job) await this.#jobs.giveBack(id);
    } finally {
      if (!claimed) lane?.release();
    }
    this.#taken.set(id, claimed);
    // If the store refuses the report, the job stays among those taken, so that it is never given back.
    await claimed?.finished;
    lane?.recorded();
    this.#taken.delete(id);
    this.#laneMayBeFree();
  }

  /** Revokes a job that was handed over, and that this worker has no room for. */
  giveBack(id: string): Promise<void> {
    return patiently(() => this.#jobs.giveBack(id));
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
    const unheardOf = [...wanted.keys()].filter((id) => !this.#taken.has(id));
    // Once may be chance. A job that is unheard of twice has lost its signal.
    const lost = unheardOf.filter((id) => this.#unheardOf.includes(id));
    this.#unheardOf = unheardOf;
    for (const id of lost) this.#givenBack.add(id);
    for (const id of lost) await this.#jobs.giveBack(id);
    await salvageJournals(this.store.db, this.store.project.home);
  }

  async markDraining(): Promise<void> {
    await markDraining(this.store.db, this.owner.id);
  }

  async #giveBackUnstarted(): Promise<void> {
    await this.markDraining();
    for (const id of (await this.#jobs.wanted()).keys()) if (!this.#taken.get(id)) await this.#jobs.giveBack(id);
  }

  /** Kills what still runs, and only then gives up the identity, which frees those attempts' slots. */
  async end(): Promise<void> {
    this.#over = true;
    this.#laneMayBeFree();
    await this.#runner.close();
    const reported = Promise.allSettled([...this.#taken.values()].map(async (job) => job?.finished));
    await waitAtMost(
      LAST_REPORT_TIMEOUT,
      Promise.allSettled([reported, this.#logs.storeAll(), this.#giveBackUnstarted()]),
    );
    await Promise.allSettled([this.#runner.forget(this.owner.id), this.owner.leave(true), this.#listener?.close()]);
  }
}
