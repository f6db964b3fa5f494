import type { ErrorInfo } from "@taskflow/sdk/errors";
import { launch, type Launched } from "./launch.js";
import { startFailure, WorkerProcess, type Shared, type Tenant } from "./worker-process.js";

/** How long work for a build fails at once after a process could not start for it. */
const FAILURE_MEMORY_MS = 1000;

/** Starts worker processes, keeps the idle ones, and ends them. Who has how many is for its users to decide. */
export class ProcessPool {
  closed = false;
  private readonly all = new Set<WorkerProcess>();
  private readonly starting = new Set<WorkerProcess>();
  /** The most recently used last, so that a few stay warm and the rest time out. */
  private idle: { worker: WorkerProcess; since: number }[] = [];
  private readonly failures = new Map<string, ErrorInfo>();
  private serial = 0;
  private sweeper: NodeJS.Timeout | undefined;

  /** @param onChange Hears that a process has become ready, has failed to, or is gone. */
  constructor(
    private readonly shared: Shared,
    private spare: Launched | undefined,
    private readonly onChange: () => void,
  ) {}

  /** Gives an idle process of this build to `tenant`, if there is one. */
  take(build: string, tenant?: Tenant): WorkerProcess | undefined {
    const at = this.idle.findLastIndex(({ worker }) => worker.build === build && !worker.spoiled);
    const worker = at < 0 ? undefined : this.idle.splice(at, 1)[0]!.worker;
    if (worker) worker.tenant = tenant;
    return worker;
  }

  giveBack(worker: WorkerProcess): void {
    worker.tenant = undefined;
    if (worker.spoiled) return worker.kill();
    this.idle.push({ worker, since: performance.now() });
    this.sweeper ??= setTimeout(() => this.sweep(), this.shared.settings.idleTimeout).unref();
  }

  /** Whether this build has a process that is fit for work, busy or not. */
  has(build: string): boolean {
    return [...this.all].some((worker) => worker.build === build && !worker.spoiled);
  }

  hasIdle(build: string): boolean {
    return this.idle.some(({ worker }) => worker.build === build && !worker.spoiled);
  }

  get isEmpty(): boolean {
    return this.all.size === 0;
  }

  /** How many processes are starting, for this build or in all. */
  startingCount(build?: string): number {
    return [...this.starting].filter((worker) => build === undefined || worker.build === build).length;
  }

  /** Why a process for this build could not start just now. */
  failure(build: string): ErrorInfo | undefined {
    return this.failures.get(build);
  }

  /** Starts a process. At the limit, the one that has been idle longest makes room. */
  start(build: string): void {
    if (this.closed) return;
    const { parallelism, project } = this.shared.settings;
    if (this.all.size >= parallelism) this.idle.shift()?.worker.kill();
    const { spare } = this;
    this.spare = undefined;
    try {
      this.adopt(new WorkerProcess(build, spare ?? launch(project.root), ++this.serial, this.shared));
    } catch (error) {
      this.remember(build, startFailure(error));
      setImmediate(this.onChange);
    }
  }

  private adopt(worker: WorkerProcess): void {
    this.all.add(worker);
    this.starting.add(worker);
    void worker.ready.then((failure) => {
      this.starting.delete(worker);
      if (failure) this.remember(worker.build, failure);
      else this.giveBack(worker);
      if (!this.closed) this.onChange();
    });
    void worker.gone.then(() => {
      this.all.delete(worker);
      this.idle = this.idle.filter((each) => each.worker !== worker);
      if (!this.closed) this.onChange();
    });
  }

  /** Makes every process mask these from its next attempt on. */
  shareSecrets(secrets: readonly string[]): void {
    const known = this.shared.secrets;
    const fresh = secrets.filter((secret) => !known.has(secret));
    for (const secret of fresh) known.add(secret);
    for (const worker of this.all) worker.tellSecrets(fresh);
  }

  /** Kills every process for this reason, and resolves once they are gone. */
  async close(reason: ErrorInfo): Promise<void> {
    this.closed = true;
    clearTimeout(this.sweeper);
    const { spare } = this;
    spare?.child.ref();
    spare?.child.kill("SIGKILL");
    for (const worker of this.all) worker.kill(reason);
    await Promise.all([spare?.exited, ...[...this.all].map((worker) => worker.gone)]);
  }

  private remember(build: string, failure: ErrorInfo): void {
    this.failures.set(build, failure);
    setTimeout(() => this.failures.delete(build), FAILURE_MEMORY_MS).unref();
  }

  private sweep(): void {
    const expired = performance.now() - this.shared.settings.idleTimeout;
    while (this.idle[0] && this.idle[0].since <= expired) this.idle.shift()!.worker.kill();
    this.sweeper = this.idle[0] && setTimeout(() => this.sweep(), this.idle[0].since - expired).unref();
  }
}
