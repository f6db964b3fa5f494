/** The seam between the scheduler and whatever runs user code. All that crosses it is JSON. Times are epoch milliseconds. */
import type { Destination } from "@taskflow/sdk/delivery";
import type { ErrorInfo, FieldIssue } from "@taskflow/sdk/errors";
import type { Expr, TaskSettings } from "@taskflow/sdk/manifest";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import type { PreviousRun, VariableText } from "@taskflow/sdk/scope";
import type { MapIndex, TaskState } from "@taskflow/sdk/states";
import type { InstanceId, Inputs, Reason, StoredValue } from "../graph/types.js";
import type { CacheStore } from "../store/cache.js";
import type { Lease } from "../store/lease.js";
import type { JobRow, TriggerRow } from "../store/rows.js";
import type { StateStore } from "../store/instance-state.js";

/** One attempt of one instance. A sensor keeps its attempt number from one check to the next. */
export interface AttemptId extends InstanceId {
  runId: string;
  attempt: number;
}

/** What `context()` tells about a run. */
export interface RunInfo {
  runId: string;
  dagId: string;
  /** Never a handle. */
  params: StoredValue;
  logicalDate: number;
  intervalStart: number;
  isLatest: boolean;
  /** An attempt that starts at or after this time is not the latest, whatever `isLatest` says. */
  latestUntil?: number | undefined;
  /** Whether updates of assets started it. */
  hasTriggers?: true | undefined;
}

export interface AttemptRequest extends InstanceId {
  /** An index into `Job.runs`. */
  run: number;
  attempt: number;
  inputs: Inputs;
  /** In milliseconds from the attempt's start. */
  timeout?: number | undefined;
  /** The task's `memory`, in bytes. */
  memory?: number | undefined;
  /** Whether the worker says at once, by `Notes.called`, that it calls the method. A pool's rate counts from then. */
  notesCall?: true | undefined;
  /** The attempt's span, if the scheduler is traced. */
  span?: { traceId: string; spanId: string; traceFlags: number } | undefined;
}

/** Attempts to be run one after another under one claim on their limits. All are recorded before the first starts. */
export interface Job {
  /** Unique for the scheduler that made it. */
  id: number;
  /** The build's hash. */
  build: string;
  runs: RunInfo[];
  attempts: AttemptRequest[];
  /** The web app's address, for `logUrl`. */
  baseUrl: string;
  /** What it holds of each limit. */
  needs?: readonly (Held & { size: number; shared: boolean })[] | undefined;
}

export interface Held {
  resource: string;
  amount: number;
}

/** Where an attempt runs on a remote worker: the id of a row of `jobs`, and an index into that job's attempts. */
export interface JobPlace {
  job: string;
  place: number;
}

/** An attempt whose scheduler died, and which goes on. */
export interface StillRunning extends JobPlace {
  needs: readonly Held[];
}

/** What an attempt that had a process to itself used. */
export interface Usage {
  /** In bytes. */
  peakMemory: number;
  /** In milliseconds. Unknown if the process was killed. */
  cpuTime?: number;
  /** For how many milliseconds it held up its process without using the CPU, as `execSync` does, if that was a quarter of its time. */
  blockedTime?: number;
}

/** What an attempt said about itself. */
export interface Notes {
  /** Added from its result, when that is stored. */
  usage?: Usage;
  /** See `AttemptRequest.notesCall`. */
  called?: true;
  /** Added for a sensor: how long its last check took, in milliseconds. */
  lastCheck?: number;
  label?: string;
  links?: { title: string; url: string }[];
  rendered?: { title: string; text: string }[];
  /** The encoded metadata for the task's updates of its outlets. */
  attached?: { asset: string; metadata: string }[];
  /** What it read with `xcom.pull` or `taskStates`: the instances at or below each of these. */
  pulled?: InstanceId[];
  /** With `cache`: the attempt whose result it took and when that started, or why it ran and why its result is not kept. */
  cache?: { hit: AttemptId; at: number } | { miss: string; notKept?: string };
  /** The remote worker that ran it. */
  worker?: string;
  /** A failure of `onExecute`, which changes no state. */
  callbackError?: ErrorInfo;
}

export type Outcome =
  /** `value` and `stops` are as in `Settled`. There is no value for `undefined` or with `pushXCom: false`. */
  | { type: "success"; value?: StoredValue | undefined; stops?: boolean | undefined }
  /** A throw, a timeout or a crash of the task's process. `final` forbids a retry. */
  | { type: "failed"; error: ErrorInfo; final?: boolean | undefined }
  | { type: "skipped"; message: string }
  | { type: "not_yet"; every: number; timeout?: number | undefined }
  /** Lost with its scheduler, worker or host, through no fault of its own. */
  | { type: "interrupted"; message: string }
  /** Ended by `Lane.abort`. */
  | { type: "aborted" }
  /** Its code never started and never will: the job ran out of time, or an attempt before it took the process down. */
  | { type: "unstarted" };

export interface AttemptResult {
  outcome: Outcome;
  startedAt: number;
  endedAt: number;
  notes?: Notes | undefined;
  usage?: Usage | undefined;
}

/** Hears about one job. Each attempt ends exactly once, in any order. */
export interface JobListener {
  /** After a kill, this is called only once the processes are gone. The job's last `ended` frees its lane and slots. */
  ended(index: number, result: AttemptResult): void;
  /** The notes of an attempt that is still running. */
  noted(index: number, notes: Notes): void;
}

/** Room for one job. */
export interface Lane {
  /**
   * Comes before the commit that records the job's attempts, so that `Runner.recover` knows of every recorded attempt.
   * A lane whose jobs go through the store gives the row to put in that commit, and to remove with the last result.
   */
  prepare(job: Job): JobRow | undefined;
  /** An attempt after the first starts only within some 20 ms of the job's start; the rest end `unstarted`. */
  run(job: Job, listener: JobListener): void;
  /** Aborts that attempt's signal, then kills its process group. Does nothing if it has ended. */
  abort(index: number): void;
  /** Gives back a lane that ran nothing. */
  release(): void;
  /** Comes last, for every lane: the store holds all that `Runner.recover` could tell of the job. */
  recorded(): void;
}

/** What kind of lane a task needs. */
export interface Placement {
  build: string;
  queue: string;
  isolation: "process" | "shared";
  /** Asks for a process that runs only the tasks with this same text. */
  onlyFor?: string | undefined;
}

/** An event before a worker adds what it reads and decodes itself. */
export type StoredEvent = Omit<CallbackEvent, "params" | "logicalDate" | "logTail"> & {
  params: StoredValue;
  logicalDate: number;
  /** Set on a listener's event if the instance has ended and may have left an outside job running. */
  leavesJobs?: true;
  /** Set on an event that only cancels this encoded `JobRecord`. It goes to the build that the run had before the edit. */
  droppedJob?: { build: string; dagId: string; record: string };
  /** These four are for a `ListenerEvent`. */
  time?: number;
  intervalStart?: number;
  startedAt?: number;
  reopenings?: number;
};

/** The options that `policies.taskInstance` may change. */
export type InstanceSettings = Pick<TaskSettings, "pool" | "poolSlots" | "pools" | "priority" | "queue" | "timeout">;

/** `sealedInput` is what was parsed, with its secret params sealed. It is absent if there can be none. */
export type ParsedParams = { params: StoredValue; sealedInput?: StoredValue } | { issues: FieldIssue[] };

/** How a call of `deliver` went. */
export interface Delivered {
  /** The positions of the receivers that have succeeded so far, and "POSITION ADDRESS" for a mail that some have got. */
  done: (number | string)[];
  /** The first error. */
  error?: ErrorInfo | undefined;
  /** Whether every error is one that trying again cannot mend. */
  isFinal?: boolean | undefined;
  /** How long a receiver has asked to be left alone, in milliseconds. */
  retryAfter?: number | undefined;
  /** The destinations of the receivers that wait for a `turn`. */
  destinations?: Destination[] | undefined;
}

/** Work for user code that is no attempt and holds no slot. */
export interface Calls {
  /** Parses the params of several runs with the DAG's real schema. One that makes the schema throw gets an issue. */
  parseParams(request: { dagId: string; params: StoredValue[] }): ParsedParams[];
  /** Runs `policies.taskInstance` for each attempt. An error fails that instance. */
  instancePolicy(request: {
    run: RunInfo;
    attempts: (InstanceId & { attempt: number })[];
  }): ({ settings: InstanceSettings } | { error: ErrorInfo })[];
  /**
   * Calls each receiver of the event that `done` does not list: the task's or DAG's callbacks, the `email` option's
   * notifier, or the listeners. With `turn`, those are the receivers whose destination has that key; without, those that
   * have no destination.
   */
  deliver(request: {
    to: "callback" | "dag" | "email" | "listener";
    event: StoredEvent;
    done: Delivered["done"];
    turn?: string | undefined;
  }): Delivered;
  /** The XCom encoding of a value that is kept elsewhere. */
  readValue(request: { handle: StoredValue }): string;
  /** The stored form of an expression's value, or null for `undefined`. */
  computeValue(request: { runId: string; params: StoredValue; expr: Expr; inputs: Inputs }): StoredValue | null;
  /** The URL of a connection, as a task would get it. */
  readConnection(request: { id: string }): string | null;
  deleteValues(request: { handles: StoredValue[] }): null;
}

/** All the output of an attempt, masked, or `true` if it has some that is too long or that its process did not see. */
export type Printed = string | true;

/** What became of an attempt whose scheduler died. */
export type Recovered<Result = AttemptResult | StillRunning> = AttemptId & { result: Result; printed?: Printed };

/** Runs attempts: in local processes, on remote workers, or in a test's own process. */
export interface Runner {
  /**
   * A free lane, or why there is none. The runner then makes room if it may, and later calls `onCapacity`. A job that
   * `isQuick` may get a lane that follows another job in its process, and comes back unstarted if that one is late.
   */
  acquire(placement: Placement, isQuick?: boolean): Lane | Reason;
  /** Resolves once the task processes of a dead scheduler are gone, with all that is known of its attempts. */
  recover(ownerId: string): Promise<Recovered[]>;
  /** Follows an attempt that `recover` found still running, as a job of one. Gives the function that aborts it. */
  adopt?(where: JobPlace, listener: JobListener): () => void;
  /** Whether a result that the store lacks is in no journal either, so that it would be lost with this process. */
  holdsOnlyCopy?(): boolean;
  /** Drops what `recover` read, once that is committed. */
  forget(ownerId: string): Promise<void>;
  /** Kills every local process, and resolves once they are gone. */
  close(): Promise<void>;
}

/** Runs the user code that is no attempt, such as callbacks and listeners. */
export interface Caller {
  /** Tells its processes of the secrets that the store has gained. It comes before they get a value from elsewhere. */
  learnSecrets?(): Promise<void>;
  /** Rejects with a `TaskflowError` if the user's code cannot be loaded, hangs or takes its process down. */
  call<Name extends keyof Calls>(
    build: string,
    name: Name,
    request: Parameters<Calls[Name]>[0],
  ): Promise<ReturnType<Calls[Name]>>;
}

/** What a scheduler gives its runner. */
export interface RunnerContext {
  ownerId: string;
  /** Tasks run only while this holds. */
  lease?: Pick<Lease, "safeUntil" | "onRenewed"> | undefined;
  /** A lane may have become free, other than by a job's end. */
  onCapacity(): void;
}

/** What running code may ask of the store. Workers reach it only through their supervisor. */
export interface Host extends StateStore, CacheStore {
  /** Rejects if the attempt is no longer the instance's running one. */
  pushXCom(attempt: AttemptId, key: string, value: StoredValue): Promise<void>;
  /** The values that a task's instances at or below `mapIndex` have under `key`, or their results. */
  pullXCom(runId: string, taskId: string, mapIndex: MapIndex, key: string | null): Promise<PulledXCom>;
  /** Records what the attempt has pulled, before a push or a state can rest on it. Does nothing if the attempt has ended. */
  storePulls(attempt: AttemptId, sources: readonly InstanceId[]): Promise<void>;
  /** The results of a task's instances, by map key. Rejects if one of them has none. */
  readResults(runId: string, taskId: string, keys: string[]): Promise<Record<string, StoredValue>>;
  /** Notes a value that the config's `xcomBackend` keeps for the run, so that retention can delete it. */
  noteBackendValue(runId: string, handle: StoredValue): Promise<void>;
  taskStates(runId: string): Promise<{ id: string; mapIndex: MapIndex; state: TaskState }[]>;
  /** The updates of assets that started the run, oldest first. */
  readTriggers(runId: string): Promise<TriggerRow[]>;
  previousSuccess(dagId: string, logicalDate: number): Promise<PreviousRun | null>;
  /** The text of the key that seals secret params. */
  paramsKey(): Promise<string>;
  /** Every secret of the store, to be masked. */
  knownSecrets(): Promise<readonly string[]>;
  /** Adds to those the secrets from outside the store that are in a value which is about to be stored. */
  keepSecrets(texts: string[]): Promise<void>;
  /** `secretsVersion` is for `ProcessRunner.learnSecrets`, and does not reach the task. */
  getVariable(key: string): Promise<(VariableText & { secretsVersion?: string | undefined }) | null>;
  setVariable(key: string, value: VariableText): Promise<void>;
  getConnection(id: string): Promise<string | null>;
}

/** One instance's value or null, or an array of these for each level of mapping below the index asked for. */
export type PulledXCom = StoredValue | null | PulledXCom[];
