/** The life of every outside job: record it, start it, follow it, find it again, and cancel it. */
import { encode } from "@taskflow/sdk/codec";
import { isTaskflowError, messageOf } from "@taskflow/sdk/errors";
import { abortSignal } from "../abort.js";
import { mask } from "../masking.js";
import { type Claim, type Identity, Ledger } from "./ledger.js";
import type { JobOptions } from "./outside-job.js";

/** How a job has ended. */
export type Ending<Result> = { result: Result } | { error: string; exitCode?: number | undefined; unstarted?: true };

/** A job that has started. */
export interface Following<Id> {
  id: Id;
  /** The milliseconds since its start. */
  age: () => number;
  /** False if an earlier attempt or check has recorded it. */
  isNew: boolean;
  /** Aborts when the job is to be cancelled. */
  stop: AbortSignal;
  /** Aborts then too, and when the task's method has settled. */
  detach: AbortSignal;
  /** Whether the task can wait as a sensor. Throws if it is over. */
  canWait: () => boolean;
  log: (line: string) => void;
}

/** One call. Its kind must be registered under `name`, which says how to cancel it. */
export interface Job<Id, Result> extends Identity, JobOptions {
  /** `isRepeat` says that an earlier call with this token may have started the job. */
  start(token: string, isRepeat: boolean): Id | Promise<Id>;
  /** A throw leaves the job running. */
  follow(following: Following<Id>): Promise<Ending<Result>>;
  /** Removes what an ended job leaves. It may be called twice. */
  remove?(id: Id): Promise<void>;
}

export async function runJob<Id, Result>(job: Job<Id, Result>): Promise<Ending<Result>> {
  const stop = abortSignal(job.signal);
  stop.throwIfAborted();
  const ledger = Ledger.current();
  return ledger.call(job, async (claim) => {
    const { key, record } = claim;
    let ending = record.finished?.ending as Ending<Result> | undefined;
    if (!ending) {
      try {
        ending = await startAndFollow(job, ledger, claim, stop);
      } catch (error) {
        // Outside a task, no retry would find the job.
        if (stop.aborted || !ledger.stored) await ledger.cancel(key, record);
        throw error;
      }
      await recordEnding(ledger, claim, ending);
    }
    // Whatever kept the job from starting, such as a missing engine, need not be said twice.
    const isKnown = "error" in ending && ending.unstarted;
    await job.remove?.(record.started!.id as Id).catch((error: unknown) => isKnown || ledger.log(messageOf(error)));
    return ending;
  });
}

async function startAndFollow<Id, Result>(
  job: Job<Id, Result>,
  ledger: Ledger,
  { key, record, isNew }: Claim,
  stop: AbortSignal,
): Promise<Ending<Result>> {
  stop.throwIfAborted();
  if (!record.started) {
    record.started = { id: await job.start(record.token, !isNew), at: ledger.now() };
    await ledger.save(key, record);
  }
  stop.throwIfAborted();
  const { id, at } = record.started;
  return job.follow({
    id: id as Id,
    age: () => ledger.now() - at,
    isNew,
    stop,
    detach: AbortSignal.any([stop, ledger.left]),
    canWait() {
      if (ledger.isOver) ledger.left.throwIfAborted();
      return ledger.stored !== undefined;
    },
    log: (line) => ledger.log(line),
  });
}

/** An ending that is too large for the state, or holds a secret, is left out. The job is then followed again. */
async function recordEnding(ledger: Ledger, { key, record }: Claim, ending: Ending<unknown>): Promise<void> {
  const finished = { failed: "error" in ending, attempt: ledger.attempt };
  try {
    const text = encode(ending);
    if (mask(text) === text) return await ledger.save(key, { ...record, finished: { ...finished, ending } });
  } catch (error) {
    if (!isTaskflowError(error) || error.kind !== "invalid") throw error;
  }
  await ledger.save(key, { ...record, finished });
}
