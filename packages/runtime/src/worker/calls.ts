/** The user code that is no attempt: params schemas, instance policies, callbacks, listeners and XCom backends. */
import { decode, encode } from "@taskflow/sdk/codec";
import type { PolicyTaskInstance } from "@taskflow/sdk/config";
import { toMilliseconds, type Duration } from "@taskflow/sdk/duration";
import { messageOf, TaskflowError, type ErrorInfo } from "@taskflow/sdk/errors";
import { asExactNumber } from "@taskflow/sdk/exact-json";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import { dagMetadata } from "@taskflow/sdk/metadata";
import { Sealed } from "@taskflow/sdk/sealed";
import { DEFAULT_POOL, DEFAULT_QUEUE } from "@taskflow/sdk/states";
import { inputValues } from "../graph/inputs.js";
import type { StoredValue } from "../graph/types.js";
import type { Calls, InstanceSettings, ParsedParams } from "../runners/types.js";
import { reviveDates, unknownNames } from "../json-schema.js";
import { runLog, type LogId } from "../logs/types.js";
import { replaceLeaves } from "@taskflow/sdk/leaves";
import { declaresSecrets } from "../secrets/params.js";
import { deliver, type Progress } from "./deliver.js";
import { keepSecretsIn } from "./outside-secrets.js";
import { WorkScope } from "./scope.js";
import { beginParsing } from "./secret-params.js";
import type { Surroundings } from "./surroundings.js";
import { deleteValue, loadEncoded, loadInputs, storeEncoded } from "./values.js";

export type CallRequest<Name extends keyof Calls> = Parameters<Calls[Name]>[0];
export type CallResult<Name extends keyof Calls> = ReturnType<Calls[Name]>;

/** The result of a call, or why it has none. */
export type CallReply<Name extends keyof Calls = keyof Calls> = { value: CallResult<Name> } | { error: ErrorInfo };

type Handlers = {
  [Name in keyof Calls]: (
    around: Surroundings,
    request: CallRequest<Name>,
    onProgress?: (progress: Progress) => void,
  ) => Promise<CallReply<Name>>;
};

const handlers: Handlers = {
  parseParams: (around, request) => scoped(around, "Parsing the params", undefined, () => parseParams(around, request)),
  instancePolicy: async (around, request) => ({ value: await instancePolicy(around, request) }),
  deliver: async (around, request, onProgress) => ({ value: await deliver(around, request, onProgress) }),
  readValue: (around, { handle }) => scoped(around, "Reading a value", undefined, () => loadEncoded(around, handle)),
  computeValue: (around, request) =>
    scoped(around, "Computing a value", runLog(request.runId), () => computeValue(around, request)),
  readConnection(around, { id }) {
    const scope = new WorkScope(around, undefined);
    return scope.call("Reading a connection", async () => (await scope.getConnection(id)) ?? null);
  },
  async deleteValues(around, { handles }) {
    for (const handle of handles) {
      const reply = await scoped(around, "Deleting a value", undefined, () => deleteValue(around, handle));
      if ("error" in reply) return reply;
    }
    return { value: null };
  },
};

/** Runs one of `Calls`. Never rejects. `onProgress` hears of each receiver of a delivery that has several. */
export function runCall<Name extends keyof Calls>(
  around: Surroundings,
  name: Name,
  request: CallRequest<Name>,
  onProgress?: (progress: Progress) => void,
): Promise<CallReply<Name>> {
  return handlers[name](around, request, onProgress);
}

function scoped<T>(
  around: Surroundings,
  what: string,
  log: LogId | undefined,
  work: () => Promise<T>,
): Promise<{ value: T } | { error: ErrorInfo }> {
  return new WorkScope(around, log).call(what, work);
}

async function parseParams(
  around: Surroundings,
  { dagId, params }: CallRequest<"parseParams">,
): Promise<CallResult<"parseParams">> {
  const { classes, plan } = await around.dag(dagId);
  const schema = dagMetadata(classes[0])?.options.params;
  if (!schema) return params.map((each) => ({ params: each }));
  const shape = plan.dag.params ?? {};
  const parse = async (text: StoredValue): Promise<ParsedParams> => {
    try {
      const hasSecrets = declaresSecrets(shape) || Sealed.isIn(text);
      const secrets = hasSecrets ? await beginParsing(around, decode(text), shape) : undefined;
      const given = reviveDates(secrets ? secrets.input : decode(text), shape);
      const unknown = [...unknownNames(given, shape, "params"), ...(secrets?.issues ?? [])];
      let parsed = await schema.safeParseAsync(given);
      if (!parsed.success && text.includes('["BigInt",')) {
        // JSON does not say whether 100000000000000000000 is meant as a number.
        const asNumbers = await schema.safeParseAsync(replaceLeaves(given, asExactNumber));
        if (asNumbers.success) parsed = asNumbers;
      }
      if (parsed.success && unknown.length > 0) return { issues: unknown };
      if (parsed.success) {
        const output = secrets ? secrets.finish(parsed.data) : parsed.data;
        await keepSecretsIn(around, output, undefined);
        return { params: encode(output, "params"), ...(secrets && { sealedInput: secrets.sealedInput }) };
      }
      const wrong = parsed.error.issues.map(({ path, message }) => ({
        field: ["params", ...path.map(String)].join("."),
        message: around.mask(message),
      }));
      return { issues: [...unknown, ...wrong] };
    } catch (error) {
      return { issues: [{ field: "params", message: around.mask(`the schema threw: ${messageOf(error)}`) }] };
    }
  };
  return Promise.all(params.map(parse));
}

async function computeValue(
  around: Surroundings,
  { runId, params, expr, inputs }: CallRequest<"computeValue">,
): Promise<CallResult<"computeValue">> {
  const [value] = inputValues([expr], inputs, decode(params), await loadInputs(around, inputs));
  return value === undefined ? null : storeEncoded(around, runId, encode(value), "The value");
}

async function instancePolicy(
  around: Surroundings,
  { run: { runId, dagId }, attempts }: CallRequest<"instancePolicy">,
): Promise<CallResult<"instancePolicy">> {
  const verdicts = attempts.map(async ({ taskId, mapIndex, attempt }) => {
    const id = { runId, taskId, mapIndex, attempt };
    const reply = await scoped(around, "policies.taskInstance", id, async () => {
      const { policies } = await around.config();
      const instance = { ...id, dagId, ...settingsOf(around.plan(dagId).task(taskId).manifest) };
      await policies?.taskInstance?.(instance as PolicyTaskInstance);
      return checkedSettings(instance);
    });
    return "error" in reply ? reply : { settings: reply.value };
  });
  return Promise.all(verdicts);
}

type PolicySettings = Pick<PolicyTaskInstance, "queue" | "pool" | "poolSlots" | "priority"> & {
  timeout: Duration | undefined;
};

function settingsOf({ options }: TaskManifest): PolicySettings {
  const { queue = DEFAULT_QUEUE, pool = DEFAULT_POOL, poolSlots = 1, priority = 0, timeout } = options;
  return { queue, pool, poolSlots, priority, timeout };
}

function checkedSettings({ queue, pool, poolSlots, priority, timeout }: PolicySettings): InstanceSettings {
  const checks = [
    ["queue", queue, typeof queue === "string" && queue !== "", "a name"],
    ["pool", pool, typeof pool === "string" && pool !== "", "a name"],
    ["poolSlots", poolSlots, Number.isSafeInteger(poolSlots) && poolSlots > 0, "a whole number above 0"],
    ["priority", priority, Number.isFinite(priority), "a number"],
  ] as const;
  for (const [option, value, valid, expected] of checks) {
    if (valid) continue;
    throw new TaskflowError("invalid", `policies.taskInstance set ${option} to ${value}, which is not ${expected}.`);
  }
  const limit = timeout === undefined ? {} : { timeout: toMilliseconds(timeout, "policies.taskInstance's timeout") };
  return { queue, pool, poolSlots, priority, ...limit };
}
