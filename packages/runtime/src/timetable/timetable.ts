/**
 * Starts the runs that schedules, assets, backfills and reruns call for. The store is authoritative and every start is
 * idempotent, so any number of servers may run a timetable, and any of them may be killed at any moment.
 */
import { conditionOf } from "@taskflow/sdk/assets";
import { messageOf } from "@taskflow/sdk/errors";
import type { AssetSchedule, DagManifest } from "@taskflow/sdk/manifest";
import type { Builds } from "../builds/builds.js";
import { type Clock, systemClock } from "../clock.js";
import type { Committed } from "../machine/types.js";
import { backfillsWithTicks } from "../store/backfills.js";
import { findPresentDag } from "../store/dag-history.js";
import type { Database } from "../store/database.js";
import { rerunsWithWork } from "../store/reruns.js";
import * as schedules from "../store/schedules.js";
import type { ScheduleRow } from "../store/schedules.js";
import { assetSource } from "./asset-source.js";
import { backfillSource } from "./backfill-source.js";
import { dateSource } from "./date-source.js";
import { rerunSource } from "./rerun-source.js";
import { POLL_INTERVAL, type RunStarter, type Source, type Starter, type NextCall } from "./source.js";
import { ticksOf } from "./ticks.js";
import { timeSource } from "./time-source.js";

export interface Timetable {
  /** Notices a new build, a pause or a backfill now rather than within 250 ms, and starts what is due. */
  refresh(): Promise<void>;
  /** Resolves once no more runs will be started. */
  stop(): Promise<void>;
}

export interface TimetableOptions {
  /** Called when a run could not be started; the start is tried again. Default: prints the error to stderr. */
  onError?: ((error: unknown, dagId: string | undefined) => void) | undefined;
  /** Called for ticks that get no run, on one of the servers. */
  onMissed?: ((dagId: string, ticks: schedules.MissedTicks) => void) | undefined;
  clock?: Clock | undefined;
  /** How often it looks for what other processes have changed, in milliseconds. Default: 250. */
  pollInterval?: number | undefined;
  /** The longest wait before a start that failed is tried again, in milliseconds. Default: a minute. */
  lastRetry?: number | undefined;
}

type TimetableStore = { db: Database; builds: Pick<Builds, "current" | "manifest" | "plan"> };

/** Resolves once the current build's schedules are registered. Stop the timetable before the scheduler. */
export async function startTimetable(
  store: TimetableStore,
  scheduler: RunStarter,
  options: TimetableOptions = {},
): Promise<Timetable> {
  const timetable = new Service(store, scheduler, options);
  await timetable.refresh();
  return timetable;
}

const FIRST_RETRY = 1000;
const LAST_RETRY = 60_000;
/** How often a source that waits for room looks for runs that another process has ended. */
const ROOM_INTERVAL = 1000;
/** Loading the code of more DAGs than this for one tick could still occupy the worker when the tick comes. */
const MOST_WARMED = 16;

interface SourceState {
  dagId: string;
  source: Source;
  wait: NextCall;
  /** When to step `source`. A step sets this to Infinity, so that a `wake` during the step is not lost. */
  dueAt: number;
  busy: boolean;
  failures: number;
  /** The source's row in `schedules`, which keeps its last error. A backfill has none. */
  stored: { error: string | null } | undefined;
}

class Service implements Timetable {
  private readonly clock: Clock;
  private readonly upSince: number;
  private readonly starter: Starter;
  private readonly unsubscribe: () => void;
  private readonly steps = new Set<Promise<void>>();
  /** The last tick of each DAG that is not yet stored. */
  private readonly fired = new Map<string, number>();
  private entries: SourceState[] = [];
  private versions: schedules.Versions | undefined;
  /** The ids of the tasks that update assets. */
  private producers = new Set<string>();
  /** The ids of the DAGs that are scheduled on assets. */
  private consumers = new Set<string>();
  private passes: Promise<void> = Promise.resolve();
  private timer: { at: number; cancel(): void } | undefined;
  /** What has been reported since the last pass that succeeded. */
  private readonly errors = new Set<string>();
  /** Storing ticks costs a sync to disk, so a catch-up stores them no sooner than this time. */
  private storeAt = 0;
  private warmed = { tick: 0, dags: 0 };
  private stopped = false;

  constructor(
    private readonly store: TimetableStore,
    scheduler: RunStarter,
    private readonly options: TimetableOptions,
  ) {
    this.clock = options.clock ?? systemClock;
    this.upSince = this.clock.now();
    this.starter = { db: store.db, scheduler };
    this.unsubscribe = scheduler.onCommit((committed) => this.committed(committed));
  }

  refresh(): Promise<void> {
    return (this.passes = this.passes.then(() => this.pass()));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.timer?.cancel();
    this.unsubscribe();
    await this.passes;
    await Promise.all(this.steps);
    await this.storeTicks().catch((error: unknown) => this.report(error));
  }

  private committed({ runs, instances }: Committed): void {
    const ended = new Set(runs.filter((run) => run.ended_at !== null).map((run) => run.dag_id));
    if (ended.size > 0) this.wake(({ dagId, wait, busy }) => (busy || wait === "room") && ended.has(dagId));
    if (
      this.producers.size > 0 &&
      instances.some((row) => row.state === "success" && this.producers.has(row.task_id))
    ) {
      this.arm(0);
    }
  }

  private wake(chosen: (entry: SourceState) => boolean): void {
    for (const entry of this.entries) {
      if (entry.failures > 0 || !chosen(entry)) continue;
      entry.dueAt = 0;
      this.arm(0);
    }
  }

  private arm(at: number): void {
    if (this.stopped || (this.timer && this.timer.at <= at)) return;
    this.timer?.cancel();
    const cancel = this.clock.at(at, () => {
      this.timer = undefined;
      void this.refresh();
    });
    this.timer = { at, cancel };
  }

  /** Never rejects. */
  private async pass(): Promise<void> {
    if (this.stopped) return;
    let next = this.clock.now() + (this.options.pollInterval ?? POLL_INTERVAL);
    try {
      await this.catchUpWithStore();
      const now = this.clock.now();
      for (const entry of this.entries) {
        if (entry.busy || this.stopped) continue;
        if (entry.dueAt <= now) this.step(entry, now);
        else next = Math.min(next, entry.dueAt);
      }
      if (now >= this.storeAt) await this.storeTicks();
      this.errors.clear();
    } catch (error) {
      if (!this.errors.has(messageOf(error))) this.report(error);
      this.errors.add(messageOf(error));
    }
    this.arm(next);
  }

  private async catchUpWithStore(): Promise<void> {
    const versions = await schedules.readVersions(this.store.db);
    const before = this.versions;
    if (versions.build !== null && (versions.build !== before?.build || versions.version !== before.version)) {
      await this.load(versions.build, versions.build !== before?.build);
    } else if (versions.event !== before?.event) {
      this.wake(({ dagId }) => this.consumers.has(dagId));
    }
    this.versions = versions;
  }

  private async load(build: string, isNew: boolean): Promise<void> {
    const { db, builds } = this.store;
    const manifest = await builds.manifest(build);
    await this.storeTicks();
    if (isNew) await schedules.registerSchedules(db, manifest, this.clock.now());
    const rows = await schedules.readSchedules(db);
    const backfills = await Promise.all(
      (await backfillsWithTicks(db)).map(async (row) => ({ row, dag: await findPresentDag(db, manifest, row.dag_id) })),
    );
    const reruns = await rerunsWithWork(db);

    this.entries = [];
    const add = (dagId: string, create: () => Source, stored?: ScheduleRow): void => {
      try {
        this.entries.push({ dagId, source: create(), wait: 0, dueAt: 0, busy: false, failures: 0, stored });
      } catch (error) {
        this.report(error, dagId);
      }
    };
    for (const dag of manifest.dags) {
      const row = rows.get(dag.id);
      const { schedule } = dag;
      if (!schedule || !row?.definition || row.paused) continue;
      // Each source has its own copy of the row, so that one's success does not clear the other's error.
      if ("assets" in schedule) add(dag.id, () => this.assetSourceOf(build, dag, schedule), { ...row });
      if ("cron" in schedule || "every" in schedule) add(dag.id, () => this.timeSourceOf(build, dag, row), row);
    }
    for (const { row, dag } of backfills) {
      const dagId = dag?.id ?? row.dag_id;
      add(dagId, () => backfillSource(this.starter, { ...row, dag_id: dagId }, dag && ticksOf(dag)));
    }
    for (const row of reruns) add(row.dag_id, () => rerunSource(this.store, this.starter.scheduler, row));
    this.consumers = new Set(manifest.dags.filter(conditionOf).map(({ id }) => id));
    const tasks = manifest.dags.flatMap((dag) => dag.tasks);
    this.producers = new Set(tasks.filter((task) => task.options.outlets?.length).map((task) => task.id));
  }

  private assetSourceOf(build: string, dag: DagManifest, { assets, perDate }: AssetSchedule): Source {
    const { store, starter } = this;
    return perDate
      ? dateSource(store, starter.scheduler, build, dag, assets)
      : assetSource(starter, build, dag, assets);
  }

  private timeSourceOf(build: string, dag: DagManifest, row: ScheduleRow): Source {
    const fired = (dagId: string, tick: number): void => void this.fired.set(dagId, tick);
    const missed = this.options.onMissed ?? ((): void => {});
    const approaching = (dagId: string, tick: number): void => {
      if (this.warmed.tick !== tick) this.warmed = { tick, dags: 0 };
      if (this.warmed.dags++ < MOST_WARMED) this.starter.scheduler.warm(build, dagId);
    };
    return timeSource(
      { ...this.starter, build, upSince: this.upSince, approaching, fired, missed },
      dag,
      ticksOf(dag)!,
      row,
    );
  }

  /** Steps a source without waiting for it, so that one whose DAG hangs or fails delays no other. */
  private step(entry: SourceState, now: number): void {
    entry.busy = true;
    entry.dueAt = Infinity;
    const step = this.attempt(entry, now).then((wait) => {
      const at = wait === "room" ? now + (this.options.pollInterval ?? ROOM_INTERVAL) : wait;
      entry.wait = wait;
      entry.dueAt = entry.failures > 0 ? at : Math.min(entry.dueAt, at);
      entry.busy = false;
      this.steps.delete(step);
      if (entry.dueAt !== Infinity) this.arm(entry.dueAt);
    });
    this.steps.add(step);
  }

  /** Never rejects. */
  private async attempt(entry: SourceState, now: number): Promise<NextCall> {
    const { dagId, source, stored } = entry;
    let wait: NextCall;
    let error: string | null = null;
    try {
      wait = await source(now);
      entry.failures = 0;
    } catch (thrown) {
      error = messageOf(thrown);
      if (entry.failures === 0 || (stored && stored.error !== error)) this.report(thrown, dagId);
      wait = this.clock.now() + Math.min(FIRST_RETRY * 2 ** entry.failures++, this.options.lastRetry ?? LAST_RETRY);
    }
    if (stored && stored.error !== error) {
      stored.error = error;
      await schedules.saveScheduleError(this.store.db, dagId, error).catch((thrown: unknown) => this.report(thrown));
    }
    return wait;
  }

  private async storeTicks(): Promise<void> {
    const ticks = [...this.fired];
    if (ticks.length === 0) return;
    this.storeAt = this.clock.now() + POLL_INTERVAL;
    await schedules.saveLastTicks(this.store.db, ticks);
    for (const [dagId, tick] of ticks) if (this.fired.get(dagId) === tick) this.fired.delete(dagId);
  }

  private report(error: unknown, dagId?: string): void {
    if (this.options.onError) return this.options.onError(error, dagId);
    console.error(
      `${dagId === undefined ? "The timetable failed" : `Cannot start a run of "${dagId}"`}: ${messageOf(error)}`,
    );
  }
}
