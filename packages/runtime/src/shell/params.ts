/** Finds the DAG that a request for a run names, and has a worker parse its params with the DAG's real schema. */
import { decode, encode } from "@taskflow/sdk/codec";
import { type FieldIssue, invalidField, TaskflowError } from "@taskflow/sdk/errors";
import type { JsonSchema } from "@taskflow/sdk/json-schema";
import type { Manifest } from "@taskflow/sdk/manifest";
import { sleep, type Timers } from "../clock.js";
import type { DagPlan } from "../graph/plan.js";
import type { StoredValue } from "../graph/types.js";
import type { Caller, ParsedParams } from "../runners/types.js";
import type { RunRow } from "../store/rows.js";
import type { RunRequest, SchedulerStore } from "./types.js";

/** The longest encoding of a run's params, in characters. They travel with every job. */
const PARAMS_LIMIT = 1024 * 1024;
const NO_PARAMS = encode({});

export interface Resolved {
  manifest: Manifest;
  plan: DagPlan;
  params: StoredValue;
  /** The params before they were parsed, as they may be stored. */
  given: StoredValue;
}

type ResolvedBatch = Omit<Resolved, "params" | "given"> & { parsed: ParsedParams[] };

/** Requests for one DAG that arrive together share its lookup and one call. */
export class ParamsParser {
  readonly #batches = new Map<string, { params: StoredValue[]; size: number; resolved: Promise<ResolvedBatch> }>();

  constructor(
    private readonly store: SchedulerStore,
    private readonly caller: Caller,
    private readonly timers: Timers,
  ) {}

  async resolve(request: RunRequest): Promise<Resolved> {
    const encoded = encodeParams(request.params ?? {});
    const key = `${request.build ?? ""} ${request.dagId}`;
    let batch = this.#batches.get(key);
    if (!batch || batch.size >= PARAMS_LIMIT) {
      const params: StoredValue[] = [];
      const resolved = this.#resolveBatch(key, request, params);
      this.#batches.set(key, (batch = { params, size: 0, resolved }));
    }
    batch.size += encoded.length;
    const position = batch.params.push(encoded) - 1;
    const { manifest, plan, parsed } = await batch.resolved;
    const own = parsed[position]!;
    if ("issues" in own) throw misfit(plan, own.issues);
    return { manifest, plan, params: own.params, given: own.sealedInput ?? encoded };
  }

  /** As `Questions.withDefaults`. The values that the run has stay as its own build parsed them. */
  async withDefaults(run: RunRow, build: string, dagId: string): Promise<StoredValue> {
    const { properties = {} } = (await this.store.builds.plan(build, dagId)).dag.params as JsonSchema;
    const given = Object.entries(decode(run.given_params ?? run.params) as object);
    const params = Object.fromEntries(given.filter(([name]) => Object.hasOwn(properties, name)));
    const parsed = await this.resolve({ build, dagId, params });
    return encode(filledIn(decode(run.params), decode(parsed.params)));
  }

  async #resolveBatch(key: string, { build, dagId }: RunRequest, params: StoredValue[]): Promise<ResolvedBatch> {
    await sleep(this.timers, 0);
    this.#batches.delete(key);
    const { store, caller } = this;
    const manifest = await (build === undefined ? store.builds.current() : store.builds.manifest(build));
    if (!manifest) throw new TaskflowError("not_found", "Nothing has been built yet. Run `taskflow build` first.");
    const plan = await store.builds.plan(manifest.hash, dagId);
    if (params.some((each) => each !== NO_PARAMS)) await caller.learnSecrets?.();
    const parsed = plan.dag.params
      ? await caller.call(manifest.hash, "parseParams", { dagId, params })
      : params.map(withoutSchema);
    return { manifest, plan, parsed };
  }
}

/** Adds to `own`, at any depth, the fields that only `parsed` has. */
function filledIn(own: unknown, parsed: unknown): unknown {
  if (own === undefined) return parsed;
  if (Array.isArray(own) && Array.isArray(parsed) && own.length === parsed.length)
    return own.map((item, index) => filledIn(item, parsed[index]));
  if ([own, parsed].some((each) => !each || Object.getPrototypeOf(each) !== Object.prototype)) return own;
  const fields = new Map(Object.entries(own as object));
  for (const [name, value] of Object.entries(parsed as object)) fields.set(name, filledIn(fields.get(name), value));
  return Object.fromEntries(fields);
}

function encodeParams(given: unknown): StoredValue {
  const params = encode(given, "params");
  if (params.length <= PARAMS_LIMIT) return params;
  const message = `The params take ${params.length} characters, and the limit is ${PARAMS_LIMIT}. Pass a path or an id, and read the data in a task.`;
  throw invalidField("params", message);
}

/** A DAG that has no schema takes only an empty object. */
function withoutSchema(params: StoredValue): ParsedParams {
  const given = decode(params);
  const message = "is not expected: the DAG declares no params. Add a zod schema with `@dag({ params })`.";
  if (Object.prototype.toString.call(given) !== "[object Object]") return { issues: [{ field: "params", message }] };
  const issues = Object.keys(given as object).map((key) => ({ field: `params.${key}`, message }));
  return issues.length > 0 ? { issues } : { params: NO_PARAMS };
}

function misfit({ dag }: DagPlan, issues: FieldIssue[]): TaskflowError {
  const lines = issues.map(({ field, message }) => `\n  ${field}: ${message}`);
  return new TaskflowError("invalid", `The params do not fit DAG "${dag.id}":${lines.join("")}`, issues);
}
