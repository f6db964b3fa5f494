/** Starts queued runs as `maxActiveRuns` and their backfill's concurrency allow, earliest logical date first, across owners. */
import type { Transaction } from "../store/database.js";
import { armDeadlines } from "./deadlines.js";
import { STEP_RETRY_DELAY, type Engine } from "./engine.js";
import type { LiveRun } from "./live-run.js";
import { saveRun } from "./progress.js";
import { admit } from "./restore.js";

export function isLimited({ plan, row }: LiveRun): boolean {
  return plan.dag.maxActiveRuns !== undefined || row.backfill_id !== null;
}

export class Admission {
  /** The queued runs of this owner, by backfill and DAG. */
  readonly #groups = new Map<string, Set<LiveRun>>();
  #scheduled = false;

  constructor(private readonly engine: Engine) {}

  request(run: LiveRun): void {
    if (this.engine.kind === "edit") return;
    const key = `${run.row.backfill_id ?? ""} ${run.row.dag_id}`;
    this.#groups.set(key, (this.#groups.get(key) ?? new Set<LiveRun>()).add(run));
    armDeadlines(this.engine, run);
    this.check();
  }

  /** Looks for room, if any run waits for it. */
  check(): void {
    if (this.#scheduled || this.#groups.size === 0 || this.engine.dispatcher.paused) return;
    this.#scheduled = true;
    this.engine.background(this.engine.loop.exclusive(() => this.#admit()));
  }

  async #admit(): Promise<void> {
    const { engine } = this;
    const { db } = engine.store;
    this.#scheduled = false;
    const chosen: LiveRun[] = [];
    try {
      await db.transaction(
        async (tx) => {
          for (const group of this.#groups.values()) {
            for (const run of await this.#choose(tx, group)) {
              chosen.push(run);
              await tx.run("UPDATE runs SET state = 'running' WHERE run_id = ? AND owner = ?", [
                run.id,
                engine.owner.id,
              ]);
            }
          }
        },
        { quiet: true },
      );
      for (const run of chosen.splice(0)) admit(engine, run);
    } catch (error) {
      // Those that did not start are written back as queued.
      for (const run of chosen) saveRun(engine, run);
      engine.timer(engine.clock.now() + STEP_RETRY_DELAY, () => this.check());
      throw error;
    } finally {
      for (const [key, group] of this.#groups) if (!this.#first(group)) this.#groups.delete(key);
    }
  }

  #first(group: Set<LiveRun>): LiveRun | undefined {
    for (const run of group) {
      if (run.row.state === "queued") return run;
      group.delete(run);
    }
    return undefined;
  }

  async #choose(tx: Transaction, group: Set<LiveRun>): Promise<LiveRun[]> {
    const first = this.#first(group);
    if (!first) return [];
    if (!isLimited(first)) return [...group].filter((run) => run.row.state === "queued");
    const { dag_id: dagId, backfill_id: backfillId } = first.row;
    // A server is about to adopt the runs of dead owners; anyone else would wait for them for ever.
    const live = `ended_at IS NULL${this.engine.kind === "serve" ? "" : " AND owner IN (SELECT id FROM owners)"}`;
    const running = (await tx.get<{ total: number; backfilling: number }>(
      `SELECT count(*) AS total, count(*) FILTER (WHERE backfill_id = ?) AS backfilling FROM runs
       WHERE dag_id = ? AND state = 'running' AND ${live}`,
      [backfillId, dagId],
    ))!;

    let room = (first.plan.dag.maxActiveRuns ?? Infinity) - running.total;
    if (backfillId !== null) {
      const backfill = await tx.get<{ concurrency: number }>("SELECT concurrency FROM backfills WHERE id = ?", [
        backfillId,
      ]);
      room = Math.min(room, (backfill?.concurrency ?? 1) - running.backfilling);
    }
    const before = room > 0 ? Infinity : await pastAwaitedBefore(tx, first, live);
    if (before === undefined) return [];
    const next = await tx.all<{ run_id: string }>(
      `SELECT run_id FROM runs WHERE dag_id = ? AND state = 'queued' AND coalesce(backfill_id, '') = ? AND ${live}
       ORDER BY logical_date, run_id LIMIT ?`,
      [dagId, backfillId ?? "", Math.max(room, 1)],
    );
    return next
      .flatMap(({ run_id }) => this.engine.runs.get(run_id) ?? [])
      .filter((run) => group.has(run) && run.row.logical_date < before);
  }
}

/**
 * A run that waits for the past keeps its room, which the past needs in order to be repaired. So while one does, a
 * run that is earlier than all the running ones may start beyond the limit. Gives their earliest logical date.
 */
async function pastAwaitedBefore(tx: Transaction, { plan }: LiveRun, live: string): Promise<number | undefined> {
  if (!plan.tasks.some(({ manifest }) => manifest.options.dependsOnPast)) return undefined;
  const running = `FROM runs WHERE dag_id = ? AND state = 'running' AND ${live}`;
  const waiting = `SELECT 1 FROM waits WHERE run_id IN (SELECT run_id ${running}) AND reason LIKE '{"type":"depends_on_past"%'`;
  if (!(await tx.get(waiting, [plan.dag.id]))) return undefined;
  return (await tx.get<{ date: number }>(`SELECT min(logical_date) AS date ${running}`, [plan.dag.id]))!.date;
}
