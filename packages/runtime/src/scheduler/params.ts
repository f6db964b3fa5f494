import { setImmediate as nextTurn } from "node:timers/promises";
import { encode } from "@taskflow/sdk/codec";
import { TaskflowError, type FieldIssue } from "@taskflow/sdk/errors";
import type { DagPlan } from "../core/plan.js";
import type { StoredValue } from "../core/types.js";
import type { Executor, ParsedParams } from "../executors/types.js";

/** The longest encoding of a run's params, in characters. They travel with every job. */
const PARAMS_LIMIT = 1024 * 1024;

/** What is wrong with the params of a DAG that has no schema: anything but an empty object. */
function undeclared(given: unknown): FieldIssue[] {
  const message = "is not expected: the DAG declares no params. Add a zod schema with `@dag({ params })`.";
  if (Object.prototype.toString.call(given) !== "[object Object]") return [{ field: "params", message }];
  return Object.keys(given as object).map((key) => ({ field: `params.${key}`, message }));
}

/** Has a worker parse params with the DAG's real schema. Requests that arrive together share one call. */
export class ParamsParser {
  readonly #batches = new Map<DagPlan, { params: StoredValue[]; size: number; parsed: Promise<ParsedParams[]> }>();

  async parse(executor: Executor, build: string, plan: DagPlan, given: unknown): Promise<StoredValue> {
    const params = encode(given, "params");
    if (params.length > PARAMS_LIMIT) {
      const message = `The params take ${params.length} characters, and the limit is ${PARAMS_LIMIT}. Pass a path or an id, and read the data in a task.`;
      throw new TaskflowError("invalid", message, [{ field: "params", message }]);
    }
    const parsed = plan.dag.params ? await this.#inBatch(executor, build, plan, params) : { issues: undeclared(given) };
    if ("params" in parsed) return parsed.params;
    if (parsed.issues.length === 0) return encode({});
    const lines = parsed.issues.map(({ field, message }) => `\n  ${field}: ${message}`);
    throw new TaskflowError("invalid", `The params do not fit DAG "${plan.dag.id}":${lines.join("")}`, parsed.issues);
  }

  async #inBatch(executor: Executor, build: string, plan: DagPlan, encoded: StoredValue): Promise<ParsedParams> {
    let batch = this.#batches.get(plan);
    if (!batch || batch.size >= PARAMS_LIMIT) {
      const params: StoredValue[] = [];
      const parsed = nextTurn().then(() => {
        this.#batches.delete(plan);
        return executor.call(build, "parseParams", { dagId: plan.dag.id, params });
      });
      this.#batches.set(plan, (batch = { params, size: 0, parsed }));
    }
    batch.size += encoded.length;
    const position = batch.params.push(encoded) - 1;
    return (await batch.parsed)[position]!;
  }
}
