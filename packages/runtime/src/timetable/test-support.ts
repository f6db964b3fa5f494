/** Servers on one store, whose time moves only when a test moves it. Their DAGs have no code, so no process starts. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { ConfigManifest, DagManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { onTestFinished, vi } from "vitest";
import { Builds } from "../builds/builds.js";
import { Scheduler } from "../shell/scheduler.js";
import type { Database } from "../store/database.js";
import { openDatabase } from "../store/open.js";
import type { RunRow } from "../store/rows.js";
import { InProcessRunner } from "../runners/in-process/runner.js";
import { VirtualClock } from "../testing/virtual-clock.js";
import type { Surroundings } from "../worker/surroundings.js";
import type { RunStarter } from "./source.js";
import { startTimetable, type Timetable } from "./timetable.js";

const node = { args: [], upstream: [], options: {} };
/** Keeps a run open until `release`. */
export const GATE: TaskManifest = { ...node, id: "gate", kind: "approval", args: [{ kind: "params" }] };
export const emptyTask = (options: TaskManifest["options"] = {}): TaskManifest => ({
  ...node,
  id: "only",
  kind: "empty",
  options,
});

export type TestDag = Partial<DagManifest> & { id: string };

export class Site {
  readonly clock = new VirtualClock();
  readonly errors: (string | undefined)[] = [];
  readonly warmed: string[] = [];
  /** That of the builds that `deploy` makes. */
  config: ConfigManifest = {};
  private timetables: Timetable[] = [];
  private builds = 0;

  private constructor(
    readonly store: { db: Database; builds: Builds },
    readonly scheduler: Scheduler,
  ) {}

  /** Times are days and hours of January 2024, such as `"10T06:30"`. */
  static async at(time: string, database = ":memory:"): Promise<Site> {
    vi.useFakeTimers({ toFake: ["Date"], now: january(time) });
    const db = await openDatabase(database);
    const store = { db, builds: new Builds(db, { root: "", home: "" }) };
    const runner = new InProcessRunner({} as Surroundings, new VirtualClock(), () => {});
    const site = new Site(
      store,
      await Scheduler.start(store, { kind: "serve", connect: () => ({ runner, caller: runner }) }),
    );
    onTestFinished(async () => {
      await site.stop();
      await site.scheduler.stop({ drain: false });
      await db.close();
      vi.useRealTimers();
    });
    return site;
  }

  async deploy(...dags: TestDag[]): Promise<void> {
    const whole = dags.map((dag) => ({ classes: [], groups: [], tasks: [emptyTask()], ...dag }));
    const hash = String(++this.builds).padStart(16, "0");
    const manifest = { version: 1 as const, hash, config: this.config, packages: {}, files: [], dags: whole };
    await this.store.builds.save({ manifest, files: new Map() }, { current: true });
    await this.settle();
  }

  /** Starts one more timetable. `trigger` takes the place of the scheduler's, and `db` that of the store's. */
  async serve(trigger?: RunStarter["trigger"], db: Database = this.store.db): Promise<void> {
    const { scheduler, clock } = this;
    const starter: RunStarter = {
      trigger: trigger ?? ((request) => scheduler.trigger(request)),
      triggerAll: (requests) => scheduler.triggerAll(requests),
      command: (runId, command) => scheduler.command(runId, command),
      isStopping: false,
      warm: (_build, dagId) => this.warmed.push(dagId),
      onCommit: (listener) => scheduler.onCommit(listener),
    };
    this.timetables.push(
      await startTimetable({ ...this.store, db }, starter, {
        clock,
        onError: (_error, dagId) => this.errors.push(dagId),
      }),
    );
    await this.settle();
  }

  async stop(): Promise<void> {
    await Promise.all(this.timetables.splice(0).map((timetable) => timetable.stop()));
  }

  async moveTo(time: string): Promise<void> {
    vi.setSystemTime(january(time));
    await this.settle();
  }

  /** Lets everything happen that can without time passing. With a store in memory, a quiet turn means the end. */
  async settle(): Promise<void> {
    await Promise.all(this.timetables.map((timetable) => timetable.refresh()));
    for (let quiet = 0; quiet < 3; await nextTurn()) {
      const due = (this.clock.next ?? Infinity) <= this.clock.now();
      quiet = this.scheduler.idle && !due ? quiet + 1 : 0;
      this.clock.advanceTo(0);
    }
  }

  runs(dagId: string): Promise<RunRow[]> {
    return this.store.db.all("SELECT * FROM runs WHERE dag_id = ? ORDER BY run_id", [dagId]);
  }

  /** The logical dates of a DAG's runs, in the order of their creation. */
  async dates(dagId: string): Promise<string[]> {
    return (await this.runs(dagId)).map((run) => new Date(run.logical_date).toISOString().slice(8, 16));
  }

  /** Ends the oldest run that waits at its gate. */
  async release(dagId: string, approved = true): Promise<void> {
    const run = (await this.runs(dagId)).find(({ state }) => state === "running")!;
    await this.scheduler.command(run.run_id, { type: "approve", taskId: "gate", mapIndex: [], approved, by: "test" });
    await this.settle();
  }
}

export function january(time: string): Date {
  return new Date(`2024-01-${time}Z`);
}
