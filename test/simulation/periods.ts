/** Reruns and pauses, which act on several runs, and what must hold for them. */
import type { Scheduler } from "@taskflow/runtime/shell/scheduler";
import type { Database } from "@taskflow/runtime/store/database";
import { insertRerun, type RerunRow, rerunsWithWork, runsInPeriod } from "@taskflow/runtime/store/reruns";
import type { RunRow } from "@taskflow/runtime/store/rows";
import { setPaused } from "@taskflow/runtime/store/schedules";
import { cancelRerun, rerunSource, type RerunStore } from "@taskflow/runtime/timetable/rerun-source";
import type { Project } from "./project.js";
import type { Change, Link } from "./store.js";
import type { Process, World } from "./world.js";

export class Periods {
  /** Whether the DAG `main` is paused. */
  #isPaused = false;
  readonly #reruns: string[] = [];
  /** Each rerun with each run that it has changed. */
  readonly #opened = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly db: Database,
    private readonly project: Project,
  ) {}

  async hasWork() {
    return this.#isPaused || (await rerunsWithWork(this.db)).length > 0;
  }

  async rerun(link: Link) {
    const { world, db } = this;
    const { chance, pick } = world;
    const [dag] = chance(0.7) ? this.project.builds[0].dags : this.project.builds[0].dags.toReversed();
    const tasks = chance(0.6) ? [pick(dag!.tasks).id] : [];
    const choice = { tasks, downstream: chance(0.4), onlyFailed: chance(0.3), original: chance(0.5) };
    const row: RerunRow = {
      id: `rerun${this.#reruns.length}`,
      dag_id: dag!.id,
      from_date: 0,
      to_date: 3,
      choice: JSON.stringify(choice),
      concurrency: pick([1, 1, 2]),
      cancelled: 0,
      created_at: world.now,
    };
    const runs = await runsInPeriod(db, row, choice.onlyFailed, 10);
    if ((await insertRerun(db, row, runs)) === row.id) this.#reruns.push(row.id);
    link.commits++;
    world.note(`${row.id} of ${runs.map((run) => run.run_id).join()}: ${row.choice}`);
  }

  /** Opens the runs of every rerun, as a server's timetable does, for as long as the process lives. */
  async serve(process: Process, store: RerunStore, scheduler: Scheduler, expect: (error: unknown) => void) {
    const counting = Object.create(scheduler, { isStopping: { get: () => scheduler.isStopping } }) as Scheduler;
    counting.command = async (runId, command) => {
      const result = await scheduler.command(runId, command);
      const name = "rerunId" in command && `${command.rerunId} ${runId}`;
      if (name && result.total > 0 && this.#opened.size === this.#opened.add(name).size)
        this.world.fault(`${name} was opened twice`);
      return result;
    };
    for (; ; await process.sleep(100)) {
      if (this.#reruns.length === 0 || scheduler.isStopping) continue;
      for (const row of await rerunsWithWork(this.db)) {
        const cancels = this.world.chance(0.02);
        const step = cancels
          ? cancelRerun(store.db, counting, row.id)
          : rerunSource(store, counting, row)(this.world.now);
        await step.catch(expect);
      }
    }
  }

  async pause(link: Link) {
    if (this.#isPaused) return;
    const set = async (paused: boolean) => {
      await setPaused(this.db, "main", (this.#isPaused = paused));
      link.commits++;
      this.world.note(paused ? "paused" : "unpaused");
    };
    await set(true);
    this.world.after(this.world.pick([50, 300, 1000]), () => void set(false));
  }

  /** A pause holds a scheduled run that has never begun, unless a person has opened it again. */
  async runChanged({ run_id, old, state }: Change) {
    if (!this.#isPaused || old !== "queued" || state !== "running") return;
    const run = (await this.db.get<RunRow>("SELECT * FROM runs WHERE run_id = ?", [run_id]))!;
    if (run.kind === "scheduled" && run.started_at === null && run.slas_from === null)
      this.world.fault(`${run_id} was admitted under a pause`);
  }
}
