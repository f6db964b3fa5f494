/**
 * Changes of state, for whoever listens. This process's changes come from its scheduler's commits, and others' from
 * `runs.changed_at`. With nobody listening, nothing runs. Events go out in batches, so a burst costs a bounded amount.
 */
import {
  type Committed,
  parseMapKey,
  type Queries,
  readRunVersion,
  readSetting,
  runsChangedSince,
  type RunVersion,
  settingsVersion,
} from "@taskflow/runtime/api";
import type { ServerEvent } from "./api/shapes.js";

const BATCH_MS = 25;
const POLL_MS = 250;
/** How long after its `changed_at` a row may be committed, clocks that differ included. */
const LATE_COMMIT_MS = 5000;
const MOST_TASKS_PER_RUN = 100;
/** A listener that is this far behind is told to read everything anew. */
const MOST_UNSENT = 5000;

type TaskEvent = Extract<ServerEvent, { type: "task" }>;

/** Reports this process's commits, as a `Scheduler` does. */
export interface CommitSource {
  onCommit(listener: (committed: Committed) => void): () => void;
}

export class Events {
  private readonly listeners = new Set<(event: ServerEvent) => void>();
  private stopWatching: (() => void) | undefined;
  private batch: ServerEvent[] = [];
  /** By run: how many instances changed in this batch. */
  private changed = new Map<string, number>();
  private flushTimer: NodeJS.Timeout | undefined;
  /** The runs that changed lately, as they were last reported. */
  private readonly reported = new Map<string, RunVersion>();
  private work: Promise<void> = Promise.resolve();

  constructor(
    private readonly db: Queries,
    private readonly commits: CommitSource,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Tells every listener. */
  publish(event: ServerEvent): void {
    for (const listener of this.listeners) listener(event);
  }

  /** Yields `ready`, then the events about this DAG or run and those about neither, until `signal` aborts. */
  async *listen(
    { dagId, runId }: { dagId?: string | undefined; runId?: string | undefined },
    signal: AbortSignal,
  ): AsyncGenerator<ServerEvent> {
    let unsent: ServerEvent[] = [{ type: "ready" }];
    let wake = (): void => {};
    const listener = (event: ServerEvent): void => {
      if ("runId" in event && (event.runId !== (runId ?? event.runId) || event.dagId !== (dagId ?? event.dagId)))
        return;
      if (unsent.push(event) > MOST_UNSENT) unsent = [{ type: "ready" }];
      wake();
    };
    const leave = (): void => {
      this.listeners.delete(listener);
      if (this.listeners.size === 0) this.stopWatching?.();
      wake();
    };
    if (signal.aborted) return;
    this.stopWatching ??= this.watch();
    this.listeners.add(listener);
    signal.addEventListener("abort", leave);
    try {
      while (!signal.aborted || unsent.length > 0) {
        if (unsent.length === 0) await new Promise<void>((resolve) => (wake = resolve));
        yield* unsent.splice(0);
      }
    } finally {
      signal.removeEventListener("abort", leave);
      leave();
    }
  }

  /** Resolves once what this process has committed is published. */
  flushed(): Promise<void> {
    return this.inTurn(() => this.flush());
  }

  private watch(): () => void {
    const unsubscribe = this.commits.onCommit((committed) => this.hear(committed));
    const started = Date.now();
    let polled = started;
    let build: string | undefined;
    let settings: string | undefined;
    let stopped = false;
    const poll = async (): Promise<void> => {
      const since = Math.max(polled - LATE_COMMIT_MS, started - POLL_MS);
      polled = Date.now();
      await this.flush();
      for (const [id, run] of this.reported) if (run.changed_at <= since) this.reported.delete(id);
      for (const run of await runsChangedSince(this.db, since)) {
        const known = this.reported.get(run.run_id) ?? { changed_at: started - POLL_MS, state: run.state };
        const isNews =
          run.changed_at > known.changed_at || (run.changed_at === known.changed_at && run.state !== known.state);
        if (isNews) this.publish(this.report(run));
      }
      const current = (await readSetting(this.db, "current_build")) ?? "";
      if (build !== undefined && build !== current) this.publish({ type: "build" });
      build = current;
      const version = await settingsVersion(this.db);
      if (settings !== undefined && settings !== version) this.publish({ type: "settings" });
      settings = version;
    };
    const repeat = (): void => {
      if (!stopped) void this.inTurn(poll).then(() => setTimeout(repeat, POLL_MS).unref());
    };
    repeat();
    return () => {
      stopped = true;
      unsubscribe();
      this.reported.clear();
      this.stopWatching = undefined;
    };
  }

  private inTurn(step: () => Promise<void>): Promise<void> {
    this.work = this.work.then(step).catch(this.onError);
    return this.work;
  }

  private report({ run_id, dag_id, state, changed_at }: RunVersion): ServerEvent {
    this.reported.set(run_id, { run_id, dag_id, state, changed_at });
    return { type: "run", runId: run_id, dagId: dag_id, state };
  }

  private hear({ runs, instances }: Committed): void {
    for (const run of runs) if (run.ended_at === null) this.batch.push(this.report(run));
    for (const { run_id: runId, task_id: taskId, map_key, state, attempt } of instances) {
      const count = this.changed.get(runId) ?? 0;
      if (count === MOST_TASKS_PER_RUN) continue;
      this.changed.set(runId, count + 1);
      this.batch.push({ type: "task", runId, dagId: "", taskId, mapIndex: parseMapKey(map_key), state, attempt });
    }
    for (const run of runs) if (run.ended_at !== null) this.batch.push(this.report(run));
    this.flushTimer ??= setTimeout(() => void this.flushed(), BATCH_MS).unref();
  }

  /** Sends the batch, with a `run` event after the last `task` event of each run. */
  private async flush(): Promise<void> {
    const { batch, changed } = this;
    clearTimeout(this.flushTimer);
    [this.batch, this.changed, this.flushTimer] = [[], new Map(), undefined];
    const last = new Map<string, ServerEvent>();
    for (const event of batch) if ("runId" in event) last.set(event.runId, event);
    const dags = new Map<string, string>();
    for (const runId of changed.keys()) {
      const run = this.reported.get(runId) ?? (await readRunVersion(this.db, runId));
      if (!run) continue;
      dags.set(runId, run.dag_id);
      if (last.get(runId)?.type === "task") batch.push(this.report(run));
    }
    const withDag = (event: TaskEvent): TaskEvent => ({ ...event, dagId: dags.get(event.runId) ?? "" });
    for (const event of batch) this.publish(event.type === "task" ? withDag(event) : event);
  }
}
