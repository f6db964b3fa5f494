/** What the machine's routines may ask for. Each method stands for work that the shell does, and gives its result. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import type { TaskState } from "@taskflow/sdk/states";
import type { TaskPlan } from "../graph/plan.js";
import type { Pulls } from "../graph/pulls.js";
import type { Span, StoredSpans } from "../graph/spans.js";
import type { InstanceId, Settled, StoredValue } from "../graph/types.js";
import type { AwaitedRun } from "../queries/shapes/awaited.js";
import type { Calls } from "../runners/types.js";
import type {
  EditStepRow,
  ExpansionRow,
  GroupRetryRow,
  HeldUpdateRow,
  InstanceRow,
  InstanceTimes,
  LeftRow,
  OutboxRow,
  RecoveredRow,
  RunRow,
} from "../store/rows.js";
import type { AwaitedDate, WaitingNode } from "../timetable/awaited-date.js";
import type { PaceChange, SharedTurn } from "./pacer.js";
import type { BuiltDag } from "./types.js";

/** A place among a run's instances, which sort by task and then by map key. */
export type Cursor = readonly [taskId: string, key: string];

/** A row in brief. Most rows of a large run are needed in no more detail. */
export interface BriefRow extends Omit<Settled, "state"> {
  state: TaskState;
  attempt: number;
  isStale: boolean;
  /** As in `StoredSpan`. An `InstancePage` does not tell. */
  hasRemains: boolean;
}

/** What lasts longest of an instance's remains. A state outlasts a retry, and pushed values only a sensor's check. */
export type Remains = "state" | "pushed" | null;

export interface InstancePage {
  briefs: BriefRow[];
  /** The whole rows of those that are neither pending nor ended. */
  unsettled: InstanceRow[];
  next: Cursor | undefined;
}

/** An outside job that may be running, and its instance. */
export interface LiveJob extends InstanceId {
  state: TaskState;
  attempt: number;
  /** The `JobRecord`, encoded. */
  record: string;
  /** Whether `resetInstances` keeps it if its task is `continued`. */
  mayContinue: boolean;
}

/** What the earlier owners of a run left for the next. */
export interface Inheritance {
  /** The undelivered events, in order. */
  events: OutboxRow[];
  /** The number of the run's last event. */
  seq: number;
  steps: EditStepRow[];
  recovered: RecoveredRow[];
  left: LeftRow[];
  /** As `Reads.mustSpread`. */
  isOutdated: boolean;
}

/** Reads of the store. Each sees all that the machine wrote before it asked. */
export interface Reads {
  builtDag(build: string, dagId: string): BuiltDag;
  /** The id of a task in this build, and those that it had before. The DAG may be named by a former id. */
  taskIds(build: string, dagId: string, taskId: string): string[];
  /** The id in this build of the DAG that has, or once had, this id. */
  dagIdInBuild(build: string, dagId: string): string | undefined;
  currentBuild(): string | undefined;
  /** What differs for a DAG between two builds, in sentences. */
  buildChanges(from: string, to: string, dagId: string): string[];
  pools(): Map<string, number>;
  run(runId: string): RunRow | undefined;
  /** The date of the DAG's run that a `waitFor` in this build waits for. */
  awaitedDate(build: string, dagId: string, waiter: WaitingNode): AwaitedDate;
  /** The DAG's latest run for this logical date. */
  runOn(dagId: string, logicalDate: number): RunRow | undefined;
  /** The DAG's latest run for the last logical date before this one on which the task, by any of its ids, was not skipped. */
  runBefore(dagId: string, logicalDate: number, taskIds: string[]): RunRow | undefined;
  /** Whether the run still waits for its turn in this rerun. */
  awaitsRerun(rerunId: string, runId: string): boolean;
  /** The id of a rerun in which the run waits for its turn. */
  comingRerun(runId: string): string | undefined;
  inheritance(runId: string): Inheritance;
  /** The events that were given up, in order: all of the run's, or the one with this id. */
  givenUp(runId: string, eventId: string | undefined): OutboxRow[];
  /** The state of a task as a whole, which is final only when every instance has ended. */
  taskState(runId: string, task: TaskPlan): { state: TaskState; attempt: number };
  /** The first to start of the task's instances that ended after `deadline`, other than by a mark. */
  lateInstance(runId: string, taskId: string, deadline: number): InstanceTimes | undefined;
  /** Whether a miss is recorded under one of a task's ids, or for the run under the empty one. */
  hasMissedSla(runId: string, taskIds: string[]): boolean;
  liveJobs(runId: string): LiveJob[];
  /** With `near`, a large task's rows are read only at and below that index. */
  spans(runId: string, near?: InstanceId): StoredSpans;
  /** The instances that have attempts in the history, and no row. */
  deletedSpans(runId: string): StoredSpans;
  /** The task's instances as the run's expansions define them, with or without rows. */
  expandedSpans(runId: string, task: TaskPlan): Span[];
  /** Whether an attempt of this approval was replaced while it waited with a prompt other than the present one. */
  hasChangedPrompt(runId: string, approval: InstanceId): boolean;
  /** The id of a task with a stale instance: the first of `among`, at or below its index, or else any. */
  staleTask(runId: string, among: readonly InstanceId[] | undefined): string | undefined;
  /** The instances at or below an index whose label has this text. */
  labelledSpans(runId: string, within: InstanceId, label: string): Span[];
  pulls(runId: string): Pulls;
  remains(runId: string, instance: InstanceId): Remains;
  /** The ids of the tasks with an instance that took from another run something which is stale or has been replaced. */
  outdatedTasks(runId: string): string[];
  /** Whether the readers of an instance of `outdatedTasks` have yet to be made stale. */
  mustSpread(runId: string): boolean;
  rows(runId: string, spans: readonly Span[]): InstanceRow[];
  page(runId: string, from: Cursor, size: number): InstancePage;
  groupRetries(runId: string): GroupRetryRow[];
  heldUpdates(runId: string): HeldUpdateRow[];
  expansions(runId: string): ExpansionRow[];
}

/** An instance of a `triggerDag`. It `isNew` in its first attempt, until it shows that it waits. */
export interface TriggerNode extends InstanceId {
  dagId: string;
  isNew: boolean;
}

/** The instances of a `triggerDag` at or below a span. */
export interface TriggerSpan extends Span {
  dagId: string;
}

/** What a `waitFor` asks the server that its connection names. */
export interface ServerQuestion extends WaitingNode {
  connection: string;
  dagId: string;
  task?: string | undefined;
}

/** A `problem` is one that may pass, such as an outage. */
export type ServerAnswer = (Omit<AwaitedRun, "logicalDate"> & { logicalDate: number }) | { problem: string };

type InBuild<Call extends (request: never) => unknown> = (
  build: string,
  request: Parameters<Call>[0],
) => ReturnType<Call>;

export interface Questions extends Reads {
  instancePolicy: InBuild<Calls["instancePolicy"]>;
  deliver: InBuild<Calls["deliver"]>;
  readValue: InBuild<Calls["readValue"]>;
  computeValue: InBuild<Calls["computeValue"]>;
  /** Throws if the connection is missing or wrong, or the server refuses. */
  askServer(build: string, question: ServerQuestion): ServerAnswer;
  /** The answer to an approval as its form parses it. Throws if it does not fit. */
  parseAnswer(approval: Extract<TaskManifest, { kind: "approval" }>, values: unknown): unknown;
  /** A mark's result as the reader's type has it. `shape` is as in the manifest's `types.taken`. Throws if it does not fit. */
  fitResult(result: unknown, shape: string, reader: string): unknown;
  /** The run's params, with what the DAG's schema in another build adds to them by default. */
  withDefaults(run: RunRow, build: string, dagId: string): StoredValue;
  /** Creates the run of a `triggerDag` instance, or finds the one that it has for these params, and gives its id. */
  triggerChild(parent: RunRow, node: TriggerNode, params: StoredValue | undefined): string;
  /** Resumes a child that has failed, was cancelled or has `outdatedTasks`. Throws if that is refused. */
  repairChild(parent: RunRow, runId: string): void;
  /** Cancels the children that these instances wait for. */
  cancelChildren(runId: string, nodes: readonly TriggerSpan[]): void;
  /** Begins to send `spread` to the runs that `mustSpread`. It does not wait, since their commands may wait for this run. */
  tellReaders(): void;
}

/** The queued runs that compete for the same room: those of one DAG, in one backfill or in none. */
export interface AdmissionGroup {
  /** The DAG's present and former ids. */
  dagIds: string[];
  backfillId: string | null;
  /** Whether runs that have no live owner take up room. */
  countsOrphans: boolean;
  /** Whether this is one of the machine's runs that wait for room. */
  waits(runId: string): boolean;
  /** How many of the group's first queued runs may start, and the logical date that they must precede. */
  room(load: RunLoad): { count: number; before: number };
}

/** What a run wants under a group's `maxActive`. */
export interface PlaceRequest extends Pick<AdmissionGroup, "dagIds"> {
  runId: string;
  groupId: string;
  /** The groups with `maxActive` that lie inside it. */
  innerIds: string[];
  limit: number;
  /** The map keys of items, in order. */
  wanted: string[];
  /** Whether runs that have no live owner keep their places. A server adopts those runs; others would wait for ever. */
  countsOrphans: boolean;
}

export interface RunLoad {
  running: Pick<RunRow, "backfill_id" | "logical_date">[];
  /** The concurrency of the group's backfill. */
  concurrency: number | undefined;
  /** How many queued runs go before the group's. A backfill's runs give way to those that are in no backfill. */
  ahead: number;
  /** Whether one of the running runs has a task that `dependsOnPast` holds back. */
  awaitsPast: boolean;
}

/**
 * Writes that depend on what the store holds, which are done inside the next commit. Each may be repeated after a
 * commit that did happen, and must then have the same effect.
 */
export interface Operations {
  /**
   * Gives, for each run, the id of the run that has its idempotency key: its own if it was created. A `waitFor` that took
   * an older run of a new one's date becomes stale, and `hasReaders` says whether there is one.
   */
  createRuns(runs: { row: RunRow; events: OutboxRow[]; bypassesCache?: boolean | undefined }[]): {
    ids: string[];
    hasReaders: boolean;
  };
  /** Gives the run's row, unless it has another owner or is no longer on this build. */
  takeOver(runId: string, build: string): RunRow | undefined;
  /** Takes the events of updates from outside that have no owner, and gives all those that this one has yet to deliver. */
  takeUpdateEvents(): OutboxRow[];
  /** Leaves the run without an owner, unless another has it by now. */
  letGo(runId: string): void;
  /** Gives the ids of the runs that now have room. */
  admitRuns(groups: AdmissionGroup[]): string[];
  /** Gives the map keys of all the run's items that now have places. It gets none while an older run waits for one. */
  takePlaces(request: PlaceRequest): string[];
  /**
   * Moves the instances' attempts to the history, and makes them pending. Of the tasks in `continued`, an instance that
   * was interrupted or waits for a retry keeps its `context().state`.
   */
  resetInstances(runId: string, spans: Span[], continued: string[]): void;
  setStale(runId: string, spans: Span[], isStale: boolean): void;
  /** Drops the pushed values of marked instances, which are then no longer stale. */
  dropPushed(runId: string, spans: Span[]): void;
  /** Makes stale the instances of other runs that took all of this run, or one of these tasks. Gives whether there are any. */
  outdateReaders(runId: string, taskIds: string[]): boolean;
  /** These enclose a `spread`. An instance that is outdated between them still `mustSpread` afterwards. */
  beginSpreading(runId: string): void;
  endSpreading(runId: string): void;
  /** Gives the run the DAG id and the params that it has in its new build. */
  moveRun(runId: string, to: Pick<RunRow, "dag_id" | "params" | "given_params">): void;
  /** Stores how the run has ended with the reruns that opened it, before it is opened again. */
  keepOutcome(runId: string): void;
  /** Makes the next attempts of these instances start new runs. */
  releaseChildren(runId: string, nodes: TriggerSpan[]): void;
  removePending(runId: string, spans: Span[]): void;
  /** `key` is a destination's. If the commit is repeated, one of the destination's turns goes unused. */
  changePace(key: string, now: number, change: PaceChange): SharedTurn;
  /**
   * Fails the run, unless it has ended, with all its instances that have not. `events` are what that causes, numbered
   * after `seq`. Without `events`, the run's undelivered events are given up. Gives the run's row.
   */
  failRun(runId: string, error: ErrorInfo, now: number, events: ((seq: number) => OutboxRow[]) | undefined): RunRow;
}
