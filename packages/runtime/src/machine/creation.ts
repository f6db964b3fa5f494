/** Creates runs. The requests that arrive together share one operation. */
import type { DagPlan } from "../graph/plan.js";
import type { OutboxRow, RunRow } from "../store/rows.js";
import { isLimited } from "./admission.js";
import { requireRoom } from "./limits/index.js";
import type { Operations } from "./ports.js";
import { ask, operate, type Routine, Signal } from "./routines.js";
import { outboxRows, runNotices } from "./run/notices.js";
import { startedRow } from "./run/record.js";
import type { RunServices } from "./run/run.js";
import type { Batch, Created, Facts, NewRun, Reply } from "./types.js";

interface Creation {
  request: number;
  runs: NewRun[];
}

/** The rows of the runs that a commit has created. */
export function createdRows({ operations }: Batch, results: readonly unknown[]): RunRow[] {
  return operations.flatMap(({ name, args }, position) => {
    if (name !== "createRuns") return [];
    const [runs] = args as Parameters<Operations["createRuns"]>;
    const { ids } = results[position] as ReturnType<Operations["createRuns"]>;
    return runs.map(({ row }) => row).filter(({ run_id }, at) => run_id === ids[at]);
  });
}

export class Creator {
  #checked: Creation[] = [];
  readonly #signal = new Signal();
  /** The pools in which all of a DAG's tasks were last found to fit. */
  readonly #fitted = new WeakMap<DagPlan, Facts["pools"]>();

  /** @param onCreated Hears of each run that is now stored, with these events. */
  constructor(
    private readonly services: RunServices,
    private readonly onCreated: (run: NewRun, events: OutboxRow[]) => void,
  ) {}

  /** Refuses the runs if one of their tasks could never start, and otherwise leaves them to `run`. */
  *check(creation: Creation): Routine {
    const { facts } = this.services;
    try {
      for (const { plan } of creation.runs) {
        if (this.#fitted.get(plan) !== facts.pools && (yield* requireRoom(plan, facts)))
          this.#fitted.set(plan, facts.pools);
      }
    } catch (error) {
      return this.#reply(creation, { error });
    }
    this.#checked.push(creation);
    this.#signal.raise();
  }

  *run(): Routine {
    for (;;) {
      yield* this.#signal.wait();
      yield* this.#create(this.#checked.splice(0));
    }
  }

  *#create(creations: Creation[]): Routine {
    const drafts = creations.flatMap(({ runs }) => runs.map((run) => this.#draft(run)));
    let ids: string[], hasReaders: boolean;
    try {
      ({ ids, hasReaders } = yield* operate("createRuns", drafts));
    } catch (error) {
      // The store has refused a row, which must fail no other request.
      if (creations.length === 1) this.#reply(creations[0]!, { error });
      else for (const creation of creations) yield* this.#create([creation]);
      return;
    }
    let position = 0;
    for (const creation of creations) {
      const value = creation.runs.map((): Created => {
        const [runId, draft] = [ids[position]!, drafts[position++]!];
        const created = runId === draft.row.run_id;
        if (created) this.onCreated(draft, draft.events);
        return { runId, created };
      });
      this.#reply(creation, { value });
    }
    if (hasReaders) yield* ask("tellReaders");
  }

  /** A run that need not wait for room is created as running. */
  #draft(run: NewRun): NewRun & { events: OutboxRow[] } {
    const { facts, admission } = this.services;
    const starts = run.row.owner !== null && admission.isOpen && !isLimited(run, facts);
    const row = starts ? startedRow(run.row, run.plan, facts.now) : run.row;
    const notices = runNotices(run, "queued");
    if (starts) notices.push(...runNotices(run, "running", undefined, row.started_at));
    const { plan, config, bypassesCache } = run;
    return { row, plan, config, bypassesCache, events: outboxRows(row, 0, notices, facts.now) };
  }

  #reply({ request }: Creation, reply: Reply): void {
    this.services.output.afterCommit({ type: "reply", request, reply });
  }
}
