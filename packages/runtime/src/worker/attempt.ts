import { encode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { JobRecords } from "@taskflow/sdk/job-records";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import { callTarget, resolveCallbacks } from "@taskflow/sdk/metadata";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import type { TaskContext, VariableText } from "@taskflow/sdk/scope";
import { Sealed } from "@taskflow/sdk/sealed";
import { signalOf } from "@taskflow/sdk/signals";
import { RESULT_KEY } from "@taskflow/sdk/states";
import { inputHandles, inputValues } from "../graph/inputs.js";
import { mapKey } from "../graph/map-key.js";
import type { TaskPlan } from "../graph/plan.js";
import type { StoredValue } from "../graph/types.js";
import type { AttemptId, AttemptRequest, AttemptResult, Outcome, RunInfo } from "../runners/types.js";
import { logUrl } from "../logs/url.js";
import type { TriggerRow } from "../store/rows.js";
import type { AttemptCache } from "./cache/cache.js";
import { createContext } from "./context.js";
import { errorText } from "./errors.js";
import { StateEntries } from "./instance-state.js";
import { NoteTaker } from "./notes.js";
import { chosenChildren, stoppedOutcome, thrownOutcome, timeoutError, type Stop } from "./outcome.js";
import { paramsOf, paramsRead } from "./params.js";
import { WorkScope, type Ending } from "./scope.js";
import { openParams, openSealed } from "./secret-params.js";
import type { LoadedDag, Surroundings } from "./surroundings.js";
import { loadTriggers } from "./triggers.js";
import { loadInputs, storeValue } from "./values.js";

/** One attempt of a task's method, in whatever process it is made. It keeps no clock: its owner calls `stop`. */
export class Attempt extends WorkScope {
  readonly id: AttemptId;
  readonly notes: NoteTaker = new NoteTaker(this);
  /** Hears that the attempt had to load its DAG's code, and has. */
  onLoaded: (() => void) | undefined;
  /** The encoding of the run's params. Once the attempt runs, the secret ones are opened. */
  params: StoredValue;
  /** The updates of assets that started the run, once the attempt runs. */
  triggers: readonly TriggerRow[] = [];
  startedAt = 0;
  /** Whether `onExecute` is being called. */
  isInCallback = false;
  private dag: LoadedDag | undefined;
  private cache: AttemptCache | undefined;
  private createdContext: TaskContext | undefined;
  private controller: AbortController | undefined;
  private stopped: Stop | undefined;
  private firstSignal: Error | undefined;
  private writes: Set<Promise<unknown>> | undefined;
  private storedPulls: Promise<void> | undefined;
  private leaveJobs: ((isOver: boolean) => Promise<void>) | undefined;

  constructor(
    around: Surroundings,
    readonly runInfo: RunInfo,
    private readonly request: AttemptRequest,
    private readonly baseUrl: string,
  ) {
    const id = { runId: runInfo.runId, taskId: request.taskId, mapIndex: request.mapIndex, attempt: request.attempt };
    super(around, id);
    this.id = id;
    this.params = runInfo.params;
  }

  /** Never rejects. */
  run(): Promise<AttemptResult> {
    const startedAt = (this.startedAt = Date.now());
    return this.enter(() => this.execute()).then((ending) => this.conclude(ending, startedAt));
  }

  private conclude(ending: Ending<Outcome>, startedAt: number): AttemptResult {
    let outcome = "value" in ending ? ending.value : thrownOutcome(this, ending.thrown);
    if (this.stopped) outcome = stoppedOutcome(this.stopped);
    if (outcome.type === "failed") this.write(errorText(outcome.error));
    this.end();
    return { outcome, startedAt, endedAt: Date.now(), notes: this.notes.read() };
  }

  /** Aborts the signal. If the method holds it, `run` resolves once the method has settled, or on `abandon`. */
  stop(stop: Stop): void {
    if (this.ended || this.stopped) return;
    this.stopped = stop;
    this.abandoned = true;
    if (!this.controller) this.abandon(undefined);
    const message =
      stop.timeout === undefined ? "The task was cancelled." : timeoutError("The task", stop.timeout).message;
    const reason = new DOMException(message, stop.timeout === undefined ? "AbortError" : "TimeoutError");
    // The signal's listeners are the task's code.
    this.within(() => (this.controller ??= new AbortController()).abort(reason));
  }

  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  get context(): TaskContext {
    if (this.ended || !this.dag) {
      const problem = this.ended
        ? `from a timer or a callback that "${this.id.taskId}" left behind when it ended. Call it in the task's method`
        : "while the DAG's file was loading. Call it inside a task";
      throw new TaskflowError("invalid", `context() was called ${problem}.`);
    }
    return (this.createdContext ??=
      this.cache?.context() ?? createContext(this, this.dag.plan, this.dag.plan.task(this.id.taskId)));
  }

  signalled(thrown: Error): void {
    this.firstSignal ??= thrown;
  }

  now(): number {
    return (this.around.clock ?? Date).now();
  }

  followJobs(leave: (isOver: boolean) => Promise<void>): JobRecords {
    this.leaveJobs = leave;
    this.cache?.noteState();
    return new StateEntries(this, "job");
  }

  override rendered(title: string, text: string): void {
    this.notes.rendered(title, text);
  }

  override setVariable(key: string, value: VariableText): Promise<void> {
    this.cache?.refuse("it set a Variable, which a hit would not do");
    return this.track(super.setVariable(key, value));
  }

  /** Makes the attempt's end wait for a write, even if the method does not. */
  track(write: Promise<void>): Promise<void> {
    const writes = (this.writes ??= new Set());
    writes.add(write);
    return write.finally(() => writes.delete(write));
  }

  /** Comes before a push or a change of the state, which may outlast the attempt and its notes. */
  storePulls(): Promise<void> | undefined {
    const sources = this.notes.takeNewPulls();
    if (sources.length === 0) return this.storedPulls;
    const store = (): Promise<void> => this.around.host.storePulls(this.id, sources);
    return (this.storedPulls = this.storedPulls?.then(store) ?? store());
  }

  private async execute(): Promise<Outcome> {
    let dag = this.around.dag(this.runInfo.dagId);
    if (dag instanceof Promise) {
      dag = await dag;
      this.onLoaded?.();
    }
    this.dag = dag;
    const task = dag.plan.task(this.id.taskId);
    const { manifest } = task;
    if (!("code" in manifest)) throw new TaskflowError("invalid", `"${task.id}" has no code to run.`);
    const { inputs } = this.request;
    const opened = openParams(this.around, this.runInfo);
    this.params = typeof opened === "string" ? opened : await opened;
    const params = paramsRead(this.params, manifest.args, inputs);
    // Each promise runs the hooks that track scopes, so a quick attempt awaits only what it must.
    const loaded = inputHandles(inputs).length > 0 ? await loadInputs(this.around, inputs) : undefined;
    let args = inputValues(manifest.args, inputs, params, loaded);
    if (Sealed.met) args = (await openSealed(this.around, args, this.id.runId)) as unknown[];
    if (this.runInfo.hasTriggers) this.triggers = await loadTriggers(this.around, this.runInfo.runId);
    if (manifest.callbacks?.onExecute && !this.around.isTrial) await this.callOnExecute(dag, manifest);
    if (manifest.fingerprint && !this.around.isTrial) {
      this.cache = new (await import("./cache/cache.js")).AttemptCache(this, dag.plan, task, manifest.fingerprint);
      this.createdContext = undefined; // The one that `onExecute` used records nothing.
      const hit = await this.cache.take(args);
      if (hit) return hit;
    }
    if (this.stopped) return stoppedOutcome(this.stopped);

    const instance = new dag.classes[manifest.code.class]!() as Record<string, (...args: unknown[]) => unknown>;
    this.around.beforeMethod?.(instance[manifest.code.method]);
    let returned: unknown;
    let threw = false;
    this.firstSignal = undefined; // One from `onExecute` has been reported as that callback's error.
    try {
      const call = (): unknown => {
        if (this.request.notesCall) this.notes.called();
        return instance[manifest.code.method]!(...args);
      };
      const { span } = this.request;
      returned = span ? (await import("./tracing.js")).inSpan(span, call) : call();
      if (Object(returned) === returned) returned = await returned;
    } catch (thrown) {
      threw = true;
      throw (signalOf(thrown) && this.firstSignal) ?? thrown;
    } finally {
      if (this.leaveJobs) await this.leaveJobs(this.firstSignal ? signalOf(this.firstSignal)?.type === "skip" : !threw);
      if (this.writes) await Promise.allSettled(this.writes);
      const printed = this.around.printed?.();
      if (printed) await printed;
    }
    // Otherwise `try { return notYet() } catch { return null }` would succeed with null.
    if (this.firstSignal) throw this.firstSignal as Error;
    if (this.stopped) return stoppedOutcome(this.stopped);
    const outcome = this.succeed(dag, task, returned);
    return this.cache ? this.cache.keep(await outcome) : outcome;
  }

  private succeed({ plan }: LoadedDag, task: TaskPlan, returned: unknown): Outcome | Promise<Outcome> {
    const { kind, options } = task.manifest;
    if (kind === "branch") return { type: "success", value: encode(chosenChildren(plan, task, returned)) };
    const stops = kind === "shortCircuit" && !returned ? true : undefined;
    if (returned === undefined || options.pushXCom === false) return { type: "success", stops };
    const { runId, taskId, mapIndex, attempt } = this.id;
    const key = { dagId: plan.dag.id, runId, taskId, mapIndex, attempt, key: RESULT_KEY };
    const stored = storeValue(this.around, returned, key, "result");
    if (typeof stored === "string") return { type: "success", value: stored, stops };
    return stored.then((value) => ({ type: "success", value, stops }));
  }

  private async callOnExecute({ classes }: LoadedDag, task: TaskManifest): Promise<void> {
    const { runId, taskId, mapIndex, attempt } = this.id;
    const event: CallbackEvent = {
      runId,
      taskId,
      mapIndex,
      attempt,
      eventId: `${runId}/${taskId}/${mapKey(mapIndex)}/${attempt}/onExecute`,
      type: "onExecute",
      dagId: this.runInfo.dagId,
      state: "running",
      params: paramsOf(this.runInfo.params, task),
      logicalDate: new Date(this.runInfo.logicalDate),
      logUrl: logUrl(this.baseUrl, this.id),
    };
    this.isInCallback = true;
    for (const receiver of resolveCallbacks(classes, "onExecute", task)) {
      try {
        await this.limited("onExecute", () => callTarget(receiver, event));
      } catch (thrown) {
        const error = this.describe(thrown);
        this.write(`onExecute failed: ${errorText(error)}`);
        this.notes.callbackError(error);
      }
    }
    this.isInCallback = false;
  }
}
