/** `triggerDag`, `waitFor` and `approval`: nodes that wait as a row, with no slot and no process. */
import { decode } from "@taskflow/sdk/codec";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import { isFinal } from "@taskflow/sdk/states";
import type { Reason } from "../graph/types.js";
import type { Outcome } from "../runners/types.js";
import { patiently } from "../store/patience.js";
import { RUN_LINKS, type RunLinkRow, type RunRow } from "../store/rows.js";
import { adoptIfOrphaned } from "./adoption.js";
import { beginAttempt, concludeAttempt } from "./attempts.js";
import type { Engine } from "./engine.js";
import { saveInstance } from "./instances.js";
import type { Instance } from "./live-run.js";
import { endedWell, storedTaskState } from "./stored-task.js";
import { errorInfo, evaluate, readEncoded, storeValue } from "./values.js";
import type { Topic } from "./watches.js";

type Node<Kind> = Extract<TaskManifest, { kind: Kind }>;

export function beginWaiting(engine: Engine, instance: Instance): void {
  const now = engine.clock.now();
  const { timeout } = instance.task.manifest.options;
  const { retries = 0 } = instance.progress;
  instance.progress = { retries, ...(timeout !== undefined && { until: now + timeout }) };
  instance.row.progress = JSON.stringify(instance.progress);
  beginAttempt(engine, instance, { state: "waiting", queuedAt: now, now, pool: null, slots: null });
  resumeWaiting(engine, instance);
}

/** Takes up a wait, also after a restart: each of its steps may be repeated. */
export function resumeWaiting(engine: Engine, instance: Instance): void {
  const wait = new Wait(engine, instance);
  const { manifest } = instance.task;
  const inputs = instance.run.graph!.inputs(manifest.id, instance.mapIndex);
  const evaluated = evaluate(engine, instance.run, manifest.args, inputs).then(([value]) =>
    manifest.kind === "approval" ? String(value) : value,
  );
  // Nothing is started for an attempt that is not yet on disk.
  const recorded = new Promise<void>((resolve) => engine.loop.writes.afterCommit(resolve));
  wait.after(Promise.all([evaluated, recorded]), ([argument]) => {
    if (manifest.kind === "triggerDag") triggerDag(engine, wait, manifest, argument);
    else if (manifest.kind === "waitFor") waitFor(engine, wait, manifest);
    else wait.because({ type: "approval", prompt: argument as string });
  });
}

/** One wait of one instance. Once that is released, nothing that the wait started has any effect. */
class Wait {
  readonly #stops: (() => void)[] = [];
  #released = false;

  constructor(
    private readonly engine: Engine,
    readonly instance: Instance,
  ) {
    instance.release = () => {
      this.#released = true;
      for (const stop of this.#stops) stop();
    };
    const { until } = instance.progress;
    if (until === undefined) return;
    const message = `It was still waiting after its timeout of ${instance.task.manifest.options.timeout} ms.`;
    this.#stops.push(
      engine.timer(until, () => this.end({ type: "failed", error: { name: "WaitTimeout", message }, final: true })),
    );
  }

  /** Goes on with what `work` gives, or fails the attempt with its error. */
  after<T>(work: Promise<T>, next: (value: T) => void): void {
    this.engine.later(Promise.allSettled([work]), ([outcome]) => {
      if (this.#released) return;
      if (outcome.status === "fulfilled") next(outcome.value);
      else this.end({ type: "failed", error: errorInfo(outcome.reason) });
    });
  }

  watch<T>(topic: Topic, check: () => Promise<T>, next: (answer: T) => void): void {
    this.#stops.push(this.engine.watches.watch(topic, check, next));
  }

  because(reason: Reason): void {
    const text = JSON.stringify(reason);
    if (text === this.instance.row.reason) return;
    this.instance.row.reason = text;
    saveInstance(this.engine, this.instance);
  }

  link(other_run_id: string, kind: RunLinkRow["kind"]): void {
    const { run_id, task_id, map_key } = this.instance.row;
    this.engine.loop.writes.put(RUN_LINKS, { run_id, task_id, map_key, other_run_id, kind });
  }

  /** Succeeds with the other run's id and, if given, its result. */
  succeed(runId: string, other?: RunRow): void {
    const { engine, instance } = this;
    for (const stop of this.#stops) stop();
    const stored = async (): Promise<string | undefined> => {
      const result = other?.result ? decode(await readEncoded(engine, other.build, other.result)) : undefined;
      return storeValue(engine, instance.run, { runId, ...(other && { result }) });
    };
    this.after(stored(), (value) => this.end({ type: "success", value }));
  }

  end(outcome: Outcome): void {
    concludeAttempt(this.engine, this.instance, { outcome, startedAt: 0, endedAt: this.engine.clock.now() });
  }
}

function triggerDag(engine: Engine, wait: Wait, { dagId, wait: waits }: Node<"triggerDag">, params: unknown): void {
  const { run, row } = wait.instance;
  const { db, builds } = engine.store;
  const create = async (): Promise<string> => {
    const current = engine.kind === "serve" ? await builds.current() : undefined;
    const { runId, created } = await engine.creator.create({
      dagId,
      params,
      kind: "triggered",
      build: current?.dags.some((dag) => dag.id === dagId) ? current.hash : run.row.build,
      logicalDate: run.row.logical_date,
      intervalStart: run.row.interval_start,
      isLatest: run.info.isLatest,
      idempotencyKey: `triggered:${run.id}:${row.attempt}:${row.map_key}:${row.task_id}`,
    });
    // It may have lost its owner together with this run, and there may be no server to adopt it.
    if (!created && engine.kind === "run") await adoptIfOrphaned(engine, runId);
    return runId;
  };
  wait.after(patiently(create), (runId) => {
    wait.link(runId, "triggered");
    if (!waits) return wait.succeed(runId);
    wait.because({ type: "triggered_run", dagId, runId });
    wait.watch(
      { runId },
      () => db.get<RunRow>("SELECT * FROM runs WHERE run_id = ?", [runId]),
      (other) => {
        if (other && !isFinal(other.state)) return;
        if (other?.state === "success") return wait.succeed(runId, other);
        const message = `The run ${runId} of "${dagId}" ended as ${other?.state ?? "deleted"}. See \`taskflow why ${runId}\`.`;
        wait.end({ type: "failed", error: { name: "TriggeredRunFailed", message } });
      },
    );
  });
}

/** As in Airflow, a failure of the other run does not end the wait: someone may still repair it. */
function waitFor(engine: Engine, wait: Wait, { dagId, task, offset = 0 }: Node<"waitFor">): void {
  const { db, builds } = engine.store;
  const logicalDate = wait.instance.run.row.logical_date - offset;
  const check = async (): Promise<{ other: RunRow | undefined; done: boolean }> => {
    const sql = "SELECT * FROM runs WHERE dag_id = ? AND logical_date = ? ORDER BY run_id DESC LIMIT 1";
    const other = await db.get<RunRow>(sql, [dagId, logicalDate]);
    if (!other || task === undefined) return { other, done: other?.state === "success" };
    const awaited = (await builds.plan(other.build, dagId)).find(task);
    return {
      other,
      done: awaited !== undefined && endedWell((await storedTaskState(db, other.run_id, awaited)).state),
    };
  };
  wait.watch({ dagId, logicalDate }, check, ({ other, done }) => {
    if (other) wait.link(other.run_id, "awaited");
    if (other && done) return wait.succeed(other.run_id, task === undefined ? other : undefined);
    wait.because({
      type: "other_dag",
      dagId,
      logicalDate,
      ...(task && { task }),
      ...(other && { runId: other.run_id }),
    });
  });
}
