/**
 * Starts queued runs as `maxActiveRuns` and their backfill's concurrency allow, earliest logical date first, across
 * owners. A pause holds the runs that a schedule made.
 */
import { maxActiveRunsOf } from "../graph/max-active-runs.js";
import { dagIdsOf } from "../graph/renames.js";
import type { RunRow } from "../store/rows.js";
import type { AdmissionGroup, RunLoad } from "./ports.js";
import { operate, type Routine, Signal } from "./routines.js";
import type { RunRecord } from "./run/record.js";
import type { Facts, MachineOptions, NewRun } from "./types.js";

interface Applicant {
  readonly record: RunRecord;
  admit(): void;
}

export function isLimited({ plan, row }: NewRun, { current }: Facts): boolean {
  return maxActiveRunsOf(plan.dag, current) !== Infinity || row.backfill_id !== null;
}

const groupKey = ({ backfill_id, dag_id }: RunRow): string => `${backfill_id ?? ""} ${dag_id}`;
const mayBePaused = ({ row }: NewRun): boolean => row.kind === "scheduled" || row.kind === "asset";

const waits = ({ record: { row } }: Applicant): boolean => row.state === "queued" && row.stopping === null;

export class Admission {
  /** Whether runs may start. */
  isOpen: boolean;
  /** The queued runs of this owner, by backfill and DAG, and then by id. */
  readonly #groups = new Map<string, Map<string, Applicant>>();
  readonly #signal = new Signal();

  /** @param guard Does work for one run, so that an exception in it fails only that run. */
  constructor(
    private readonly options: MachineOptions,
    private readonly guard: (runId: string, work: () => void) => void,
  ) {
    this.isOpen = options.executes;
  }

  request(run: Applicant): void {
    const { row } = run.record;
    const key = groupKey(row);
    if (this.isOpen) this.#groups.set(key, (this.#groups.get(key) ?? new Map()).set(row.run_id, run));
    this.check();
  }

  withdraw({ record: { row } }: Applicant): void {
    this.#groups.get(groupKey(row))?.delete(row.run_id);
  }

  /** Looks for room, if any run waits for it. */
  check(): void {
    if (this.#groups.size > 0) this.#signal.raise();
  }

  *run(): Routine {
    for (;;) {
      yield* this.#signal.wait();
      const limited: AdmissionGroup[] = [];
      for (const [key, runs] of this.isOpen ? this.#groups : []) {
        for (const [runId, run] of runs) {
          if (waits(run) && (isLimited(run.record, run.record.facts) || mayBePaused(run.record))) break;
          this.#admit(runs, runId);
        }
        const [first] = runs.values();
        if (first) limited.push(this.#groupOf(first.record, runs));
        else this.#groups.delete(key);
      }
      if (limited.length === 0) continue;
      for (const runId of yield* operate("admitRuns", limited))
        for (const runs of this.#groups.values()) this.#admit(runs, runId);
    }
  }

  #admit(runs: Map<string, Applicant>, runId: string): void {
    const run = runs.get(runId);
    if (run && runs.delete(runId) && waits(run)) this.guard(runId, () => run.admit());
  }

  #groupOf({ row, plan, facts }: RunRecord, runs: Map<string, Applicant>): AdmissionGroup {
    const { backfill_id: backfillId } = row;
    const room = ({ running, concurrency = 1, ahead, awaitsPast }: RunLoad): ReturnType<AdmissionGroup["room"]> => {
      let count = maxActiveRunsOf(plan.dag, facts.current) - running.length - ahead;
      if (backfillId !== null)
        count = Math.min(count, concurrency - running.filter((other) => other.backfill_id === backfillId).length);
      if (count > 0 || !awaitsPast) return { count, before: Infinity };
      // A run that waits for the past keeps its room, which the past needs in order to be repaired. So while one does,
      // a run that is earlier than all the running ones may start beyond the limit.
      return { count: 1, before: running.reduce((date, other) => Math.min(date, other.logical_date), Infinity) };
    };
    const isWaiting = (runId: string): boolean => runs.has(runId) && waits(runs.get(runId)!);
    return {
      dagIds: dagIdsOf(plan.dag, facts.current),
      backfillId,
      countsOrphans: this.options.adopts,
      waits: isWaiting,
      room,
    };
  }
}
