/** Says how long each attempt of a forecast takes and how it ends. */
import { encode } from "@taskflow/sdk/codec";
import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";
import { mapKey } from "../graph/map-key.js";
import { type DagPlan, planDag } from "../graph/plan.js";
import { parsed } from "../queries/sql.js";
import type { AttemptRequest, Outcome, RunInfo } from "../runners/types.js";
import type { Store } from "../store.js";
import type { InstanceRow, Progress } from "../store/rows.js";
import { DagHistory, type Recorded, type Sample } from "./history.js";
import { paramsOf, standIn } from "./stand-in.js";

/** How long a task with no history is taken to need, in milliseconds. */
const UNKNOWN_DURATION = 1000;
const ERROR = { name: "Error", message: "It failed in the recorded run." };

export interface RecordedDag {
  /** As it was built. */
  plan: DagPlan;
  standIn: DagManifest;
  history: DagHistory;
  params: Record<string, unknown>;
}

/** A build's DAGs by id, each with its history. */
export async function readRecordedDags(store: Store, { dags }: Manifest): Promise<Map<string, RecordedDag>> {
  const recorded = new Map<string, RecordedDag>();
  for (const dag of dags) {
    const plan = planDag(dag);
    const history = await DagHistory.read(store, plan);
    const params = paramsOf(dag, (history.samples[0] ?? history.unfinished[0])?.run.params);
    const known = {
      params,
      lengths: history.lengths,
      hasResults: (id: string) => history.hasResults(id),
      keyOf: (id: string) => history.samples[0]?.rows.find((row) => row.task_id === id)?.value ?? undefined,
    };
    recorded.set(dag.id, { plan, history, params, standIn: standIn(plan, known) });
  }
  return recorded;
}

type RunId = Pick<RunInfo, "runId" | "dagId" | "logicalDate">;

export class AttemptReplay {
  readonly #samples = new Map<string, Sample | undefined>();
  /** How many runs of each DAG have been given a sample. */
  readonly #turns = new Map<string, number>();
  /** The instances that were under way at the start, by `nameOf`. */
  readonly #begun = new Map<string, InstanceRow>();
  /** The sensors that have answered `notYet()`. */
  readonly #sensing = new Set<string>();

  constructor(
    private readonly dags: ReadonlyMap<string, RecordedDag>,
    private readonly from: number,
  ) {
    for (const { run, rows } of [...dags.values()].flatMap(({ history }) => history.unfinished))
      for (const row of rows)
        if (row.state === "running" || row.state === "waiting")
          this.#begun.set(nameOf(run.run_id, row.task_id, row.map_key), row);
  }

  recorded({ runId, dagId, logicalDate }: RunId, taskId: string, key: string): Recorded | undefined {
    const { history } = this.dags.get(dagId)!;
    if (!this.#samples.has(runId)) {
      const turn = this.#turns.get(dagId) ?? 0;
      this.#turns.set(dagId, turn + 1);
      this.#samples.set(runId, history.sampleFor(logicalDate, turn));
    }
    return history.recorded(this.#samples.get(runId), taskId, key);
  }

  /** The row of an instance that was under way at the start. */
  begun(runId: string, taskId: string, key: string): InstanceRow | undefined {
    return this.#begun.size > 0 ? this.#begun.get(nameOf(runId, taskId, key)) : undefined;
  }

  /** How much longer the instance's last attempt, or its wait, takes. */
  remaining(run: RunId, taskId: string, key: string): number {
    const elapsed = this.from - (this.begun(run.runId, taskId, key)?.started_at ?? this.from);
    return Math.max(1, (this.recorded(run, taskId, key)?.duration ?? UNKNOWN_DURATION) - elapsed);
  }

  attempt(
    run: RunId,
    { taskId, mapIndex, attempt, timeout = Infinity }: AttemptRequest,
  ): { duration: number; outcome: Outcome } {
    const key = mapKey(mapIndex);
    const { manifest, downstream } = this.dags.get(run.dagId)!.plan.task(taskId);
    const { row, failures = [], lastCheck } = this.recorded(run, taskId, key) ?? {};
    let duration = this.remaining(run, taskId, key);
    // Recorded failures beyond `retries` came before a clear, and are not replayed.
    if (attempt <= Math.min(failures.length, manifest.options.retries ?? 0) && !this.begun(run.runId, taskId, key))
      return {
        duration: Math.min(Math.max(1, failures[attempt - 1]!), timeout),
        outcome: { type: "failed", error: ERROR },
      };
    if (lastCheck !== undefined) {
      const [name, every] = [nameOf(run.runId, taskId, key), Math.max(1, duration - 2 * lastCheck)];
      duration = Math.max(1, lastCheck);
      if (!this.#sensing.delete(name) && this.#sensing.add(name))
        return { duration, outcome: { type: "not_yet", every } };
    }
    if (duration > timeout) return { duration: timeout, outcome: { type: "failed", error: ERROR } };
    if (row?.state === "failed") return { duration, outcome: { type: "failed", error: ERROR, final: true } };
    if (row?.state === "skipped") return { duration, outcome: { type: "skipped", message: "" } };
    const value = row?.value ?? (manifest.kind === "branch" ? encode(downstream.map(({ id }) => id)) : undefined);
    return { duration, outcome: { type: "success", value, stops: parsed<Progress>(row?.progress)?.stops } };
  }
}

function nameOf(runId: string, taskId: string, key: string): string {
  return `${runId} ${key} ${taskId}`;
}
