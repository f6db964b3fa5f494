import { createHash, randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { encode } from "@taskflow/sdk/codec";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { cancelRecordedJob, type JobRecord, type JobRecords } from "@taskflow/sdk/job-records";
import { findScope, type Scope } from "@taskflow/sdk/scope";

/** What tells a call from the instance's others. */
export interface Identity {
  name: string;
  input: unknown;
  key?: string | undefined;
}

/** A call's place in the ledger. `isNew` says that no earlier attempt or check made its record. */
export interface Claim {
  key: string;
  record: JobRecord;
  isNew: boolean;
}

const ledgers = new WeakMap<Scope, Ledger>();

/** The outside jobs of one instance, as one attempt or one check of it sees them. Outside a task, nothing is stored. */
export class Ledger {
  /** Aborts once the task's method has settled. */
  readonly left: AbortSignal;
  /** Whether the task has its result, or has skipped itself. */
  isOver = false;
  readonly stored: JobRecords | undefined;
  readonly attempt: number;
  private readonly records = new Map<string, JobRecord>();
  private readonly loaded: Promise<void>;
  private readonly claimed = new Set<string>();
  private readonly counts = new Map<string, number>();
  private readonly calls = new Set<Promise<unknown>>();

  static current(): Ledger {
    const scope = findScope();
    if (!scope?.followJobs) return new Ledger(scope);
    if (!ledgers.has(scope)) ledgers.set(scope, new Ledger(scope));
    return ledgers.get(scope)!;
  }

  private constructor(private readonly scope: Scope | undefined) {
    const leaving = new AbortController();
    setMaxListeners(0, (this.left = leaving.signal));
    this.attempt = scope?.context?.attempt ?? 1;
    this.stored = scope?.followJobs?.((isOver) => {
      this.isOver = isOver;
      leaving.abort(new TaskflowError("conflict", "The task ended while this job was running. Await each job."));
      return this.leave().catch((error: unknown) => this.log(`The task's jobs were not tidied: ${messageOf(error)}`));
    });
    this.loaded = this.load();
  }

  now(): number {
    return this.scope?.now?.() ?? Date.now();
  }

  log(line: string): void {
    this.scope?.write(`${line}\n`);
  }

  /** Runs `work` with the record of a call, which is stored by then. The attempt does not end before `work` has. */
  call<T>(identity: Identity, work: (claim: Claim) => Promise<T>): Promise<T> {
    const call = this.claim(identity).then(work);
    this.calls.add(call);
    return call.finally(() => this.calls.delete(call));
  }

  async save(key: string, record: JobRecord): Promise<void> {
    this.records.set(key, record);
    await this.stored?.set(key, record);
  }

  /** Cancels a job and forgets it. If cancelling fails or is cut short, the record stays, for a later try. */
  async cancel(key: string, record: JobRecord): Promise<boolean> {
    record.abandoned = true;
    const [, outcome] = await Promise.allSettled([this.save(key, record), cancelRecordedJob(record)]);
    if (outcome.status === "fulfilled") await this.forget(key, record);
    else this.log(`The job ${record.token} (${record.name}) could not be cancelled: ${messageOf(outcome.reason)}`);
    return outcome.status === "fulfilled";
  }

  private async forget(key: string, record: JobRecord): Promise<void> {
    if (this.records.get(key) !== record) return;
    this.records.delete(key);
    await this.stored?.delete(key);
  }

  /** No job starts before those that are no longer wanted have been cancelled. */
  private async load(): Promise<void> {
    const unwanted: [string, JobRecord, boolean][] = [];
    for (const { key, value, cleared } of (await this.stored?.list()) ?? []) {
      const record = value as JobRecord;
      this.records.set(key, record);
      if (cleared || record.abandoned) unwanted.push([key, record, cleared]);
    }
    await Promise.all(unwanted.map(([key, record, cleared]) => this.drop(key, record, cleared)));
  }

  /**
   * Some services refuse to cancel a job that has ended, so a refusal must not block the task for good. The record then
   * moves to a key that no call has, for later tries. The scheduler has its own copy of one that is `cleared`.
   */
  private async drop(key: string, record: JobRecord, cleared: boolean = false): Promise<void> {
    if (!record.finished && !(await this.cancel(key, record)) && !cleared) {
      if (key === record.token) return;
      await this.save(record.token, { ...record, position: undefined });
    }
    await this.forget(key, record);
  }

  private async claim({ name, input, key: given }: Identity): Promise<Claim> {
    this.left.throwIfAborted();
    const hash = createHash("sha256").update(encode(given ?? input, given === undefined ? "input" : "key"));
    const twin = `${name} ${given === undefined ? "input" : "key"} ${hash.digest("hex").slice(0, 32)}`;
    const key = `${twin} ${this.count(twin)}`;
    const position = given === undefined ? this.count(name) : undefined;
    this.claimed.add(key);
    await this.loaded;

    const known = this.records.get(key);
    // Within one attempt a failure stands, or a task that catches it would start the job again at each check.
    const failedBefore = known?.finished?.failed && known.finished.attempt < this.attempt;
    if (known && !known.abandoned && !failedBefore) return { key, record: known, isNew: false };
    if (!known && position !== undefined) await this.replace(name, position);
    const token = `taskflow-${randomUUID().replaceAll("-", "").slice(0, 24)}`;
    const record: JobRecord = { name, token, attempt: this.attempt, position };
    await this.save(key, record);
    return { key, record, isNew: true };
  }

  /** Cancels the job that this call started last time, with another input. */
  private async replace(name: string, position: number): Promise<void> {
    for (const [key, record] of this.records) {
      if (record.name !== name || record.position !== position || this.claimed.has(key)) continue;
      if (record.attempt === this.attempt) {
        throw new TaskflowError(
          "invalid",
          `The input of "${name}" is not what it was at the task's last check, so each check would start another job. Keep the input the same, or give the call a \`key\`.`,
        );
      }
      if (!record.finished) this.log(`Cancelling the job ${record.token} (${name}), which had another input.`);
      await this.drop(key, record);
    }
  }

  private count(what: string): number {
    const count = this.counts.get(what) ?? 0;
    this.counts.set(what, count + 1);
    return count;
  }

  /**
   * While a job runs, the method must get the same answers from those before it when it runs again. Once none does,
   * a retry or a sensor's next check is meant to do the work anew. A task that is over leaves no job running.
   */
  private async leave(): Promise<void> {
    await Promise.allSettled([this.loaded, ...this.calls]);
    const entries = [...this.records];
    const running = entries.filter(([, record]) => !record.finished && !record.abandoned);
    if (this.isOver) await Promise.all(running.map(([key, record]) => this.cancel(key, record)));
    else if (running.length === 0) {
      for (const [key, record] of entries) if (record.finished) await this.forget(key, record);
    }
  }
}
