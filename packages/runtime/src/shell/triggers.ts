/** Turns requests for runs into rows, and has the machine create them. */
import { decode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Created, MachineOptions, NewRun } from "../machine/types.js";
import { bypassesCache } from "../store/cache.js";
import { hasLaterSuccess } from "../store/dag-history.js";
import { hasServer } from "../store/owners.js";
import type { RunRow } from "../store/rows.js";
import type { Loop } from "./loop.js";
import type { ParamsParser, Resolved } from "./params.js";
import type { Environment, RunRequest, SchedulerStore } from "./types.js";

/** The longest idempotency key, in bytes. PostgreSQL cannot index much more. */
const KEY_LIMIT = 2000;

function checkKey(key: string): void {
  if (Buffer.byteLength(key) <= KEY_LIMIT && !key.includes("\0") && !/\p{Surrogate}/u.test(key)) return;
  const message = `must be valid Unicode without NUL, of at most ${KEY_LIMIT} bytes. Pass a hash of it instead.`;
  throw new TaskflowError("invalid", `The idempotency key ${message}`, [{ field: "idempotencyKey", message }]);
}

export class Triggers {
  /** How many calls of `create` have yet to be answered. */
  open = 0;

  constructor(
    private readonly store: SchedulerStore,
    private readonly loop: Loop,
    readonly params: ParamsParser,
    private readonly options: MachineOptions & Pick<Environment, "clock" | "newId">,
  ) {}

  /** Creates the runs in this order and in one commit, or none of them. */
  async create(requests: readonly RunRequest[], executesThem: boolean = this.options.executes): Promise<Created[]> {
    this.open++;
    try {
      for (const { idempotencyKey } of requests) if (idempotencyKey !== undefined) checkKey(idempotencyKey);
      const resolved = await Promise.all(requests.map((request) => this.params.resolve(request)));
      const superseded = await Promise.all(requests.map((request) => this.#isSuperseded(request)));
      const runs = resolved.map((each, at): NewRun => {
        const { manifest, plan } = each;
        const row = this.#rowOf(requests[at]!, each, executesThem ? this.options.owner : null);
        if (superseded[at]) row.is_latest = 0;
        return { row, plan, config: manifest.config, bypassesCache: requests[at]!.bypassesCache };
      });
      return await this.loop.request("create", { runs });
    } finally {
      this.open--;
    }
  }

  /** Creates a child, unless it is `known` or one has this key. A server gives the child the current build; a command gives it its parent's. */
  async createChild(
    parent: RunRow,
    dagId: string,
    params: string | undefined,
    idempotencyKey: string,
    known: string | undefined,
  ): Promise<string> {
    const { adopts, executes } = this.options;
    const current = adopts ? await this.store.builds.current() : undefined;
    const request: RunRequest = {
      dagId,
      params: params && decode(params),
      kind: "triggered",
      build: current?.dags.some((dag) => dag.id === dagId) ? current.hash : parent.build,
      logicalDate: parent.logical_date,
      intervalStart: parent.interval_start,
      latestUntil: parent.is_latest === 1 ? (parent.latest_until ?? undefined) : 0,
      idempotencyKey,
      bypassesCache: !known && (await bypassesCache(this.store.db, parent.run_id)),
    };
    // A command that executes one run starts the runs that it triggers only if no server would.
    const executesIt = adopts || (executes && !(await hasServer(this.store.db)));
    const { runId, created } = known
      ? { runId: known, created: false }
      : (await this.create([request], executesIt))[0]!;
    // It may have lost its owner together with its parent, and no server is there to adopt it.
    if (!created && executesIt && !adopts) await this.loop.request("adopt", { runId });
    return runId;
  }

  /** Whether a run with no next tick is for a date that its DAG has passed. A tick and a child go by their own dates. */
  async #isSuperseded({ dagId, kind = "manual", logicalDate, latestUntil }: RunRequest): Promise<boolean> {
    if (logicalDate === undefined || latestUntil !== undefined || (kind !== "manual" && kind !== "asset")) return false;
    return hasLaterSuccess(this.store.db, dagId, logicalDate);
  }

  #rowOf(request: RunRequest, { manifest, params, given }: Resolved, owner: string | null): RunRow {
    const now = this.options.clock.now();
    const { logicalDate = now, latestUntil = Infinity } = request;
    return {
      run_id: this.options.newId(),
      dag_id: request.dagId,
      build: manifest.hash,
      state: "queued",
      kind: request.kind ?? "manual",
      logical_date: logicalDate,
      interval_start: request.intervalStart ?? logicalDate,
      is_latest: latestUntil > now ? 1 : 0,
      latest_until: latestUntil === Infinity ? null : latestUntil,
      params,
      given_params: given === params ? null : given,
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
      keeps_build: null,
      reopenings: null,
      changed_at: now,
    };
  }
}
