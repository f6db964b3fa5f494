/** Real schedulers on one store, where the test decides when each attempt ends, when time passes and what fails. */
import { setTimeout as sleep } from "node:timers/promises";
import { type DagPlan, planDag } from "@taskflow/runtime/graph/plan";
import type { Inputs } from "@taskflow/runtime/graph/types";
import type {
  AttemptId,
  Caller,
  Calls,
  Runner,
  Job,
  JobListener,
  Notes,
  Outcome,
  StoredEvent,
} from "@taskflow/runtime/runners/types";
import { Scheduler } from "@taskflow/runtime/shell/scheduler";
import type { SchedulerKind } from "@taskflow/runtime/shell/types";
import type { Database, SqlValue } from "@taskflow/runtime/store/database";
import { applyDeclaredPools } from "@taskflow/runtime/store/declared-pools";
import { openDatabase } from "@taskflow/runtime/store/open";
import type { InstanceRow, RunRow } from "@taskflow/runtime/store/rows";
import { VirtualClock } from "@taskflow/runtime/testing/virtual-clock";
import type { ConfigManifest, DagManifest, Manifest } from "@taskflow/sdk/manifest";
import { expect, onTestFinished } from "vitest";

export interface Running extends AttemptId {
  inputs: Inputs;
  aborted: boolean;
  end(outcome: Outcome, notes?: Notes): void;
}

/** One scheduler's process. */
export class Actor {
  scheduler!: Scheduler;
  readonly running = new Set<Running>();
  /** Throws to make the store fail: before a statement (`step` is its SQL), before a `begin` or after a `commit`. */
  fault: (step: string) => void = () => {};
  /** Holds back the rows that a statement has read. */
  afterRead: (sql: string) => Promise<void> | void = () => {};
  /** Whether calls hang until the runner closes. */
  stalled = false;
  /** What the runner has been told that it may forget. */
  readonly forgotten: ("a job" | "all journals")[] = [];
  #id = "";
  readonly #onClose: (() => void)[] = [];

  constructor(private readonly stage: Stage) {}

  async start(kind: SchedulerKind) {
    const { stage } = this;
    const { clock } = stage;
    const builds = {
      file: async () => undefined,
      current: async () => stage.manifest,
      manifest: async (hash: string) => stage.builds.get(hash)!.manifest,
      plan: async (hash: string, dagId: string) => stage.builds.get(hash)!.plans.get(dagId)!,
    };
    const runner = this.#runner();
    const connect = ({ ownerId }: { ownerId: string }) => ((this.#id = ownerId), { runner, caller: runner });
    // The first poll looks at everything, and so would make up for whatever a test has made the scheduler miss.
    const polled = this.reaches(/FROM commands/);
    this.scheduler = await Scheduler.start(
      { db: this.#db(), builds },
      { kind, environment: { clock }, connect, warn() {} },
    );
    await polled;
    return this;
  }

  /** Resolves at the next step that matches. */
  reaches(step: RegExp) {
    return new Promise<void>((resolve) => {
      this.fault = (current) => {
        if (step.test(current)) resolve();
      };
    });
  }

  /** As `kill -9`: nothing more reaches the store. */
  async kill() {
    this.fault = () => {
      throw new Error("Killed.");
    };
    void this.scheduler.stop({ drain: false });
    await this.stage.db.run("DELETE FROM owners WHERE id = ?", [this.#id]);
  }

  #db(): Database {
    const { db } = this.stage;
    return {
      dialect: db.dialect,
      all: async <Row>(sql: string, params?: readonly SqlValue[]) => {
        this.fault(sql);
        const rows = await db.all<Row>(sql, params);
        await this.afterRead(sql);
        return rows;
      },
      get: async (sql, params) => (this.fault(sql), db.get(sql, params)),
      run: async (sql, params) => (this.fault(sql), db.run(sql, params)),
      upsert: async (table, rows) => (this.fault("begin"), db.upsert(table, rows)),
      transaction: async (work, options) => {
        const result = await db.transaction(async (tx) => (this.fault("begin"), work(tx)), options);
        this.fault("commit");
        return result;
      },
      // Schedulers share one connection here, so each must take any commit for another's.
      foreignVersion: () => (this.stage.actors.length > 1 ? Math.random() : db.foreignVersion()),
      close: async () => {},
    };
  }

  #runner(): Runner & Caller {
    const answers: Partial<Calls> = {
      deliver: (request) => (this.stage.events.push(request.event), this.stage.receive(request)),
      readValue: ({ handle }) => this.stage.kept.get(handle)!,
      parseParams: ({ params }) => params.map((each) => ({ params: each })),
      instancePolicy: ({ attempts }) => attempts.map(() => ({ settings: {} })),
    };
    return {
      acquire: () => {
        let first: Running;
        return {
          run: (job, listener) => void (first = this.#run(job, listener)),
          abort: (index) => void (first.aborted ||= index === 0),
          prepare: () => undefined,
          release() {},
          recorded: () => void this.forgotten.push("a job"),
        };
      },
      call: async (_build, name, request) => {
        if (this.stalled) await new Promise((_, reject) => this.#onClose.push(() => reject(new Error("Closed."))));
        return answers[name]!(request as never) as never;
      },
      recover: async () => [],
      forget: async () => void this.forgotten.push("all journals"),
      close: async () => {
        for (const reject of this.#onClose) reject();
        for (const attempt of this.running) attempt.end({ type: "aborted" });
        await sleep(1);
      },
    };
  }

  /** Starts a job's first attempt, and gives the others back when that ends. */
  #run({ attempts, runs }: Job, listener: JobListener) {
    this.stage.longestJob = Math.max(this.stage.longestJob, attempts.length);
    const { run, taskId, mapIndex, attempt, inputs } = attempts[0]!;
    const end = (outcome: Outcome, notes?: Notes) => {
      if (!this.running.delete(running)) return;
      const now = this.stage.clock.now();
      for (const index of attempts.keys())
        listener.ended(index, {
          outcome: index === 0 ? outcome : { type: "unstarted" },
          startedAt: now,
          endedAt: now,
          ...(notes && { notes }),
        });
    };
    const running: Running = { runId: runs[run]!.runId, taskId, mapIndex, attempt, inputs, aborted: false, end };
    this.running.add(running);
    this.stage.onStart(running);
    return running;
  }
}

export class Stage {
  readonly clock = new VirtualClock();
  readonly actors: Actor[] = [];
  readonly builds = new Map<string, { manifest: Manifest; plans: Map<string, DagPlan> }>();
  /** Every delivery, in order. */
  readonly events: StoredEvent[] = [];
  /** The encoded values behind handles. */
  readonly kept = new Map<string, string>();
  /** The most attempts that one job has had. */
  longestJob = 0;
  receive: Calls["deliver"] = () => ({ done: [0] });
  onStart: (attempt: Running) => void = () => {};

  private constructor(
    readonly db: Database,
    public manifest: Manifest,
  ) {
    this.deploy(manifest.dags);
  }

  /** Makes a build of these DAGs the current one, and gives its hash. */
  deploy(dags: DagManifest[]) {
    const manifest = (this.manifest = { ...this.manifest, hash: String(this.builds.size).padStart(16, "0"), dags });
    this.builds.set(manifest.hash, { manifest, plans: new Map(dags.map((dag) => [dag.id, planDag(dag)])) });
    return manifest.hash;
  }

  static async open(dags: DagManifest[], config: ConfigManifest = {}, location = ":memory:") {
    const db = await openDatabase(location);
    await applyDeclaredPools(db, config);
    const stage = new Stage(db, { version: 1, hash: "0".repeat(16), config, packages: {}, files: [], dags });
    onTestFinished(async () => {
      await Promise.all(stage.actors.map((actor) => actor.kill()));
      await db.close();
    });
    return stage;
  }

  start(kind: SchedulerKind = "serve") {
    const actor = new Actor(this);
    this.actors.push(actor);
    return actor.start(kind);
  }

  get running() {
    return this.actors.flatMap(({ running }) => [...running]);
  }

  /** Polls until `read` gives something, firing the timers that are due. */
  async until<T>(read: () => T | Promise<T>) {
    let value: T | undefined;
    await expect.poll(async () => (this.clock.advanceTo(0), (value = await read())), { interval: 5 }).toBeTruthy();
    return value as NonNullable<T>;
  }

  attempt(runId: string, taskId: string) {
    return this.until(() => this.running.find((each) => each.runId === runId && each.taskId === taskId));
  }

  async run(runId: string) {
    return (await this.db.get<RunRow>("SELECT * FROM runs WHERE run_id = ?", [runId]))!;
  }

  /** The state in which the run ends, once its owner has let go of it. */
  async ended(runId: string) {
    const sql = "SELECT state FROM runs WHERE run_id = ? AND ended_at IS NOT NULL AND owner IS NULL";
    return (await this.until(() => this.db.get<RunRow>(sql, [runId]))).state;
  }

  instances(runId: string) {
    return this.db.all<InstanceRow>("SELECT * FROM instances WHERE run_id = ? ORDER BY task_id, map_key", [runId]);
  }
}
