/** The state that an owner keeps in memory for each of its runs. All of it can be rebuilt from the store. */
import type { ConfigManifest } from "@taskflow/sdk/manifest";
import type { MapIndex } from "@taskflow/sdk/states";
import { mapKey } from "../graph/map-key.js";
import type { DagPlan, TaskPlan } from "../graph/plan.js";
import type { Change, Reason, RunGraph } from "../graph/types.js";
import type { InstanceSettings, RunInfo } from "../runners/types.js";
import type { ExpansionRow, InstanceRow, RunRow, WaitRow } from "../store/rows.js";
import type { Ending } from "./next-step.js";

/** What `InstanceRow.progress` holds. Times are epoch milliseconds. */
export interface Progress {
  /** The retries spent since the instance was last cleared. */
  retries?: number;
  interruptions?: number;
  /** When a retry or a sensor's next check is due. */
  wakeAt?: number;
  /** When a sensor or a wait times out. */
  until?: number;
  /** Set between the first and the last check of a sensor, which are all one attempt. */
  sensing?: boolean;
  /** As in `Settled`. */
  stops?: boolean;
}

/** A place in line: higher priority first, then earlier arrival, then lower map index. */
export interface Rank {
  priority: number;
  arrival: number;
}

/** `count` consecutive instances that may start and have not. They become `Instance`s only when they are reserved. */
export interface Entry extends Rank {
  readonly run: LiveRun;
  readonly task: TaskPlan;
  mapIndex: MapIndex;
  /** 0 once all are taken or dropped. */
  count: number;
  readonly queuedAt: number;
  /** The task's options, or what the instance policy made of them. */
  settings: InstanceSettings;
  /** Set if the entry is a single instance that has a row. */
  instance: Instance | undefined;
  /** What holds it back: a gate, or its line. */
  holder: { reason: Reason | undefined } | undefined;
}

/** An instance that has a row and has not ended. */
export class Instance {
  readonly key: string;
  progress: Progress;
  /** Set while an executor has its attempt. */
  abort: (() => void) | undefined;
  /** Set once the running attempt is no longer wanted: what it does from this time on is discarded. */
  abandonedAt: number | undefined;
  /** How the graph ended it while its attempt was running, which is recorded once that has gone. */
  decided: Ending | undefined;
  /** Cancels the timers and watches that it waits on. */
  release: (() => void) | undefined;

  constructor(
    readonly run: LiveRun,
    readonly task: TaskPlan,
    readonly mapIndex: MapIndex,
    readonly row: InstanceRow,
  ) {
    this.key = instanceKey(row.task_id, row.map_key);
    this.progress = row.progress === null ? {} : (JSON.parse(row.progress) as Progress);
  }
}

export function instanceKey(taskId: string, key: string): string {
  return `${key} ${taskId}`;
}

export function blankRow(runId: string, taskId: string, key: string): InstanceRow {
  return {
    run_id: runId,
    task_id: taskId,
    map_key: key,
    state: "pending",
    attempt: 0,
    pool: null,
    slots: null,
    queued_at: null,
    started_at: null,
    ended_at: null,
    error: null,
    reason: null,
    notes: null,
    value: null,
    progress: null,
  };
}

export class LiveRun {
  /** Absent before the run starts, while a command rewrites its rows, and after its end. */
  graph: RunGraph | undefined;
  /** What the graph decided and the scheduler has yet to act on. */
  backlog: Change[][] | undefined;
  /** The graph's verdict, while it waits for the run's last processes to go. */
  verdict: Extract<Change, { type: "finished" }> | undefined;
  /** What the graph reported ready while the run was queued. */
  withheld: Change[] | undefined;
  /** How many values the graph waits for. */
  fetching = 0;
  /** The stored expansions that the graph has not reported yet, by `instanceKey`. */
  unconfirmed: Map<string, ExpansionRow> | undefined;
  readonly entries = new Set<Entry>();
  /** The instances that the graph reported ready. */
  readonly active = new Map<string, Instance>();
  /** The instances with a row from before the graph was built, which it has not reported yet. */
  readonly carried = new Map<string, Instance>();
  /** Cancels the SLA and timeout timers. */
  disarm: (() => void) | undefined;
  /** The stored rows of `waits`, by task. */
  waits: Map<string, WaitRow> | undefined;
  /** When each outermost mapped group first had work, by its id. */
  arrivals: Map<string, number> | undefined;
  /** How many of its last attempts, mapped ones aside, were quick. */
  streak = 0;
  /** Set while a worker may start followers that the scheduler has not heard of. */
  relay: { takes(entry: Entry): boolean } | undefined;
  mayRelay = true;
  /** The number of the last event in the outbox. */
  seq = 0;
  undelivered = 0;
  /** Whether an instance has changed since `changed_at` was written. */
  touched = false;
  /** The state in which the run had ended before a command opened it again, until it has work to do. */
  endedAs: { state: RunRow["state"]; at: number } | undefined;
  readonly info: RunInfo;

  constructor(
    readonly row: RunRow,
    public plan: DagPlan,
    public config: ConfigManifest,
  ) {
    this.info = {
      runId: row.run_id,
      dagId: row.dag_id,
      params: row.params,
      logicalDate: row.logical_date,
      intervalStart: row.interval_start,
      isLatest: row.is_latest === 1,
    };
  }

  get id(): string {
    return this.row.run_id;
  }

  /** A new instance with no history. */
  instance(task: TaskPlan, mapIndex: MapIndex): Instance {
    return new Instance(this, task, mapIndex, blankRow(this.id, task.id, mapKey(mapIndex)));
  }

  /** The instances whose attempts an executor has. */
  running(): Instance[] {
    return [...this.active.values(), ...this.carried.values()].filter((instance) => instance.abort);
  }
}

/** The number of the attempt that an entry's instance would start. A sensor's next check keeps its number. */
export function nextAttempt(instance: Instance | undefined): number {
  return (instance?.row.attempt ?? 0) + (instance?.progress.sensing ? 0 : 1);
}

/** The index `offset` places further in the last level. */
export function advance(mapIndex: MapIndex, offset: number): MapIndex {
  if (offset === 0) return mapIndex;
  const next = mapIndex.slice();
  next[next.length - 1]! += offset;
  return next;
}

/** Takes the entry's first instance, which is active from here on. */
export function takeFirst(entry: Entry): Instance {
  const { run } = entry;
  const instance = entry.instance ?? run.instance(entry.task, entry.mapIndex);
  run.active.set(instance.key, instance);
  if (--entry.count === 0) run.entries.delete(entry);
  else entry.mapIndex = advance(entry.mapIndex, 1);
  return instance;
}
