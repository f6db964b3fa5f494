import { availableParallelism } from "node:os";
import { errorInfo, type ErrorInfo } from "@taskflow/sdk/errors";
import type { FromWorker } from "./protocol.js";
import { Backlog } from "./backlog.js";
import { CoreUse } from "./core-use.js";
import { Intake, LATE_MS } from "./intake.js";
import type { Announcement } from "./journal.js";
import type { Settings } from "./options.js";
import type { ProcessPool } from "./process-pool.js";
import { RunningJob } from "./running-job.js";
import { spareCoreGauge } from "./spare-core.js";
import type { Job, JobListener, Lane, Placement } from "../types.js";
import type { Tenant, WorkerProcess } from "./worker-process.js";

/** How often the pool's size is reconsidered while tasks wait. */
const GROW_EVERY_MS = 10;
/** Once attempts use this share of the cores, the pool grows only while a core is idle. */
const CROWDING_SHARE = 0.25;

export interface ProcessLane extends Lane {
  prepare(job: Announcement): undefined;
}

/** A process that runs tasks: one lane's and the next's, or those of any number of shared lanes. */
class TaskProcess implements Tenant {
  lanes = 0;
  /** Names the task that its latest job began with. */
  task = "";
  death: ErrorInfo | undefined;
  readonly jobs = new Map<number, RunningJob>();
  readonly intake = new Intake();

  /** @param onRoom Hears that `intake` is no longer full. */
  constructor(
    readonly worker: WorkerProcess,
    readonly shared: boolean,
    private readonly onRoom: () => void,
  ) {
    worker.tenant = this;
  }

  /** Whether a second job may wait in it, so that it works on while the scheduler commits the results of the first. */
  get canBeFollowed(): boolean {
    const { proven, spoiled, journal } = this.worker;
    return this.lanes === 1 && proven && !spoiled && !journal.isLong && this.job?.endsSoon === true;
  }

  /** Its oldest job. */
  get job(): RunningJob | undefined {
    return this.jobs.values().next().value;
  }

  onMessage(message: FromWorker): void {
    const job = "job" in message ? this.jobs.get(message.job) : undefined;
    if (job && this.shared && message.type === "started") {
      // Another process would have to load the code too, so that time does not count.
      if (message.loading) this.intake.add(job.serial);
      else if (job.isAwaitingCode) this.intake.add(job.serial, performance.now());
      else this.takeIn(job.serial);
    }
    job?.onMessage(message);
  }

  takeIn(job: number): void {
    const { intake } = this;
    const wasFull = intake.isFull;
    intake.remove(job, performance.now());
    if (wasFull && !intake.isFull) this.onRoom();
  }

  /** Gives its jobs the steps that the channel has not carried, because the process is busy or dead. */
  readJournal(): void {
    for (const record of this.worker.journal.unread(this.job?.serial ?? 0)) this.onMessage(record);
  }

  onDeath(error: ErrorInfo): void {
    this.death = error;
    for (const job of this.jobs.values()) job.onDeath(error);
  }
}

/** Hands out lanes, and starts processes while tasks wait and more would help. */
export class Lanes {
  private readonly exclusive = new Set<TaskProcess>();
  private readonly sharing = new Set<TaskProcess>();
  /** The builds whose last request for a lane was refused. */
  private readonly wanted = new Set<string>();
  private readonly cores = availableParallelism();
  private readonly hasSpareCore = spareCoreGauge();
  private readonly backlog = new Backlog();
  private readonly coreUse = new CoreUse();
  private isGrowing = false;
  private isRetrying = false;
  private lastJob = 0;

  /**
   * @param onFree Hears that a process went back to the pool.
   * @param onRoom Hears that a request for a shared lane may now succeed, though no job has ended.
   */
  constructor(
    private readonly pool: ProcessPool,
    private readonly settings: Settings,
    private readonly onFree: () => void,
    private readonly onRoom: () => void,
  ) {}

  acquire({ build: hash, isolation, onlyFor }: Placement, isQuick: boolean = false): ProcessLane | undefined {
    // The pool keeps builds apart, so processes that are only for some tasks count as a build of their own.
    const build = onlyFor ? `${hash} ${onlyFor}` : hash;
    if (this.pool.closed) return undefined;
    const host = isolation === "shared" ? this.sharedProcess(build) : this.exclusiveProcess(build);
    if (host) return this.laneOn(host, false);
    const followed = isQuick && this.busy(build).find((each) => each.canBeFollowed);
    if (followed) return this.laneOn(followed, true);
    const failure = this.pool.failure(build);
    // If only one more process was too many, the task can wait for one that works.
    if (failure) {
      const hosts = isolation === "shared" ? [...this.exclusive, ...this.sharing] : [...this.exclusive];
      return hosts.some(({ worker }) => worker.build === build) ? undefined : failingLane(failure);
    }
    if (isolation !== "shared" && this.room() > 0 && !this.wanted.has(build)) {
      this.wanted.add(build);
      if (!this.pool.has(build)) this.pool.start(build);
      this.growSoon();
    }
    return undefined;
  }

  private exclusiveProcess(build: string): TaskProcess | undefined {
    const worker = this.exclusive.size < this.settings.parallelism ? this.pool.take(build) : undefined;
    if (!worker) return undefined;
    this.wanted.delete(build);
    const host = new TaskProcess(worker, false, this.onRoom);
    this.exclusive.add(host);
    return host;
  }

  /**
   * Gives the one with the fewest lanes whose `intake` has room. While all are saturated it adds another, up to one for
   * each core and no more than `parallelism`.
   */
  private sharedProcess(build: string): TaskProcess | undefined {
    let [emptiest, count, saturated] = [undefined as TaskProcess | undefined, 0, 0];
    for (const host of this.sharing) {
      const { worker, intake } = host;
      if (worker.journal.isFull) worker.spoiled = true;
      if (worker.build !== build || worker.spoiled) continue;
      count++;
      if (worker.isSaturated || (intake.isFull && intake.isBehind(performance.now()))) saturated++;
      if (!intake.isFull && (!emptiest || host.lanes < emptiest.lanes)) emptiest = host;
    }
    // A process that is blocked sends nothing, so only time can show that it is behind.
    if (!emptiest && saturated < count) this.retrySoon();
    if (saturated < count || count >= Math.min(this.cores, this.settings.parallelism)) return emptiest;
    const worker = this.pool.take(build);
    if (!worker) {
      if (this.pool.startingCount(build) === 0 && !this.pool.failure(build)) this.pool.start(build);
      return emptiest;
    }
    const host = new TaskProcess(worker, true, this.onRoom);
    this.sharing.add(host);
    return host;
  }

  private retrySoon(): void {
    if (this.isRetrying) return;
    this.isRetrying = true;
    setTimeout(() => {
      this.isRetrying = false;
      this.onRoom();
    }, LATE_MS / 2).unref();
  }

  private laneOn(host: TaskProcess, follows: boolean): ProcessLane {
    const { worker, shared } = host;
    let running: RunningJob | undefined;
    let since: number | undefined;
    const { journal } = worker;
    const serial = ++this.lastJob;
    /** The job's line in the journal, or why it has none. */
    let announced: string | ErrorInfo = "";
    host.lanes++;
    if (shared) host.intake.add(serial);
    journal.hold();
    const prepare = (job: Announcement): undefined => {
      try {
        announced = journal.announce(serial, job);
      } catch (error) {
        announced = errorInfo(error);
      }
    };
    const release = (): void => {
      if (running) host.jobs.delete(running.serial);
      if (shared) host.takeIn(serial);
      if (since !== undefined) {
        this.backlog.record(host.task, worker.pace, performance.now() - since);
        this.coreUse.add(running!.cpuTime);
      }
      if (--host.lanes > 0) return;
      this.exclusive.delete(host);
      this.sharing.delete(host);
      worker.isSaturated = false;
      this.pool.giveBack(worker);
      this.onFree();
    };
    const run = (job: Job, listener: JobListener): void => {
      const place = {
        worker,
        shared,
        follows,
        settings: this.settings,
        readJournal: () => host.readJournal(),
        onDone: release,
      };
      const started = (running = new RunningJob(serial, job, listener, place));
      const { death } = host;
      host.task = `${job.runs[0]!.dagId} ${job.attempts[0]!.taskId}`;
      // A process's first job is mostly loading.
      if (worker.proven && !shared) since = performance.now();
      host.jobs.set(started.serial, started);
      if (shared) host.intake.add(serial, performance.now());
      if (death) setImmediate(() => started.onDeath(death));
      else started.start(announced);
    };
    return { prepare, run, release, abort: (index) => running?.abort(index), recorded: () => journal.release() };
  }

  private busy(build: string): TaskProcess[] {
    return [...this.exclusive].filter(({ worker }) => worker.build === build);
  }

  /** How many of these need a core, for quick work or to load code. */
  private countWorking(busy: TaskProcess[]): number {
    // Tasks that mostly wait can still fill the cores. Each new process would then only add the cost of its start.
    if (!this.hasSpareCore() && this.coreUse.cores > this.cores * CROWDING_SHARE) return busy.length;
    const others = busy.filter(({ job }) => !job?.isSlow());
    return others.filter(({ job, task, worker }) => {
      // Beside slow jobs, a new process's first will be slow too.
      const pace = !worker.proven && others.length < busy.length ? "slow" : this.backlog.paceOf(task);
      return pace === "quick" || ((pace === "pausing" || job?.isLoading) && !this.hasSpareCore());
    }).length;
  }

  private room(): number {
    return this.settings.parallelism - this.exclusive.size - this.pool.startingCount();
  }

  /** Results that are waiting in the pipes are read first, or a busy scheduler would take quick jobs for slow ones. */
  private growSoon(): void {
    if (this.isGrowing) return;
    this.isGrowing = true;
    this.backlog.note();
    setTimeout(() => setImmediate(() => this.grow()), GROW_EVERY_MS).unref();
  }

  /** Keeps as many processes at quick work, starting or loading, as there are cores, at most doubling their number at once. */
  private grow(): void {
    this.isGrowing = false;
    for (const build of this.wanted) {
      if (this.pool.closed || this.pool.hasIdle(build) || this.pool.failure(build) || this.room() <= 0) {
        this.wanted.delete(build);
        continue;
      }
      const [busy, starting] = [this.busy(build), this.pool.startingCount(build)];
      const working = this.countWorking(busy);
      const wanted = (working === busy.length ? this.backlog.quickProcesses(this.cores) : this.cores) - working;
      const more = Math.min(Math.min(wanted, Math.max(1, busy.length)) - starting, this.room());
      for (let count = 0; count < more; count++) this.pool.start(build);
      this.growSoon();
    }
  }
}

/** Stands in for a process that could not start, so that the task fails with the reason. */
function failingLane(error: ErrorInfo): ProcessLane {
  const run = (job: Job, listener: JobListener): void => {
    const result = { outcome: { type: "failed", error }, startedAt: Date.now(), endedAt: Date.now() } as const;
    setImmediate(() => job.attempts.forEach((_attempt, index) => listener.ended(index, result)));
  };
  return { run, prepare: () => undefined, abort() {}, release() {}, recorded() {} };
}
