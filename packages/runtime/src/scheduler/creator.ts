/** Creates runs. Requests that arrive together share one commit. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { DagPlan } from "../graph/plan.js";
import type { Transaction } from "../store/database.js";
import type { RunRow } from "../store/rows.js";
import { isLimited } from "./admission.js";
import { disown } from "./adoption.js";
import type { Engine } from "./engine.js";
import { emitRunEvent } from "./events.js";
import { newId } from "./ids.js";
import { LiveRun } from "./live-run.js";
import { poolProblem } from "./pools.js";
import { saveRun } from "./progress.js";
import { Requests, type Resolved } from "./requests.js";
import { launch, markRunning } from "./restore.js";
import type { RunRequest } from "./types.js";

/** The longest idempotency key, in bytes. PostgreSQL cannot index much more. */
const KEY_LIMIT = 2000;
const ANY_SERVER = "SELECT 1 FROM owners WHERE kind = 'serve'";

export interface Created {
  runId: string;
  /** False if the idempotency key had been used. */
  created: boolean;
}

type Checked = Resolved & Pick<RunRow, "owner">;

/** A key that the database refuses would fail every request of its commit. */
function checkKey(key: string): void {
  if (Buffer.byteLength(key) <= KEY_LIMIT && !key.includes("\0") && !/\p{Surrogate}/u.test(key)) return;
  const message = `must be valid Unicode without NUL, of at most ${KEY_LIMIT} bytes. Pass a hash of it instead.`;
  throw new TaskflowError("invalid", `The idempotency key ${message}`, [{ field: "idempotencyKey", message }]);
}

export class Creator {
  readonly requests: Requests;
  #batch: { requests: LiveRun[]; answers: Promise<Created[]> } | undefined;

  constructor(private readonly engine: Engine) {
    this.requests = new Requests(engine);
  }

  create(request: RunRequest): Promise<Created> {
    return this.#check(request).then((checked) => this.#enqueue(request, checked));
  }

  /** Creates the runs in this order and in one commit, or none of them. */
  async createAll(requests: readonly RunRequest[]): Promise<Created[]> {
    const checked = await Promise.all(requests.map((request) => this.#check(request)));
    return Promise.all(requests.map((request, position) => this.#enqueue(request, checked[position]!)));
  }

  async #check(request: RunRequest): Promise<Checked> {
    const { engine } = this;
    if (request.idempotencyKey !== undefined) checkKey(request.idempotencyKey);
    const { manifest, plan, params } = await this.requests.resolve(request);
    if (poolProblem(engine.limits.pools, plan)) await this.#recheckPools(plan);
    // A command that executes one run starts the runs that it triggers only if no server would.
    const mayLeave = engine.kind === "run" && request.kind === "triggered";
    const leaves = engine.kind === "edit" || (mayLeave && (await engine.store.db.get(ANY_SERVER)));
    return { manifest, plan, params, owner: leaves ? null : engine.owner.id };
  }

  async #recheckPools(plan: DagPlan): Promise<void> {
    const { loop, limits, store } = this.engine;
    await loop.exclusive(() => limits.refresh(store.db));
    const problem = poolProblem(limits.pools, plan);
    if (problem) throw problem;
  }

  #enqueue(request: RunRequest, { manifest, plan, params, owner }: Checked): Promise<Created> {
    const { engine } = this;
    const now = engine.clock.now();
    const logicalDate = request.logicalDate ?? now;
    const row: RunRow = {
      run_id: newId(),
      dag_id: request.dagId,
      build: manifest.hash,
      state: "queued",
      kind: request.kind ?? "manual",
      logical_date: logicalDate,
      interval_start: request.intervalStart ?? logicalDate,
      is_latest: request.isLatest === false ? 0 : 1,
      params,
      result: null,
      error: null,
      idempotency_key: request.idempotencyKey ?? null,
      backfill_id: request.backfillId ?? null,
      owner,
      stopping: null,
      created_at: now,
      started_at: null,
      ended_at: null,
      deadline: null,
      slas_from: null,
      changed_at: now,
    };
    const requests: LiveRun[] = [];
    const batch = (this.#batch ??= { requests, answers: engine.loop.exclusive(() => this.#insert(requests)) });
    const position = batch.requests.push(new LiveRun(row, plan, manifest.config)) - 1;
    return batch.answers.then((answers) => answers[position]!);
  }

  async #insert(requests: readonly LiveRun[]): Promise<Created[]> {
    const { engine } = this;
    this.#batch = undefined;
    const fresh: LiveRun[] = [];
    try {
      const answers = await engine.loop.atomically((tx) => this.#buffer(tx, requests, fresh));
      for (const run of fresh) {
        if (run.row.owner === null) continue;
        engine.runs.set(run.id, run);
        if (run.row.state === "running") launch(engine, run);
        else engine.admission.request(run);
      }
      return answers;
    } catch (error) {
      for (const run of fresh) disown(engine, run.id);
      throw error;
    }
  }

  async #buffer(tx: Transaction, requests: readonly LiveRun[], fresh: LiveRun[]): Promise<Created[]> {
    const { engine } = this;
    const answers: Created[] = [];
    const keys = new Map<string, string>();
    const sql = "SELECT run_id FROM runs WHERE dag_id = ? AND idempotency_key = ?";
    const keyed = requests.filter(({ row }) => row.idempotency_key !== null);
    const stored = await Promise.all(keyed.map(({ row }) => tx.get<RunRow>(sql, [row.dag_id, row.idempotency_key])));
    let position = 0;
    for (const run of requests) {
      const { dag_id: dagId, idempotency_key: key, owner } = run.row;
      if (key !== null) {
        const earlier = stored[position++]?.run_id ?? keys.get(`${dagId}\0${key}`);
        keys.set(`${dagId}\0${key}`, earlier ?? run.id);
        if (earlier !== undefined) {
          answers.push({ runId: earlier, created: false });
          continue;
        }
      }
      saveRun(engine, run);
      emitRunEvent(engine, run);
      if (owner !== null && !isLimited(run) && !engine.dispatcher.paused) markRunning(engine, run);
      fresh.push(run);
      answers.push({ runId: run.id, created: true });
    }
    return answers;
  }
}
