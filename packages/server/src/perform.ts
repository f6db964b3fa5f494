/** Carries out an operation and records it in the audit log, for the server and for a local command alike. */
import { assetName } from "@taskflow/sdk/asset-names";
import { auditName, recordChange } from "./access/audit.js";
import type { Operation, RunsChanged } from "./api/types.js";
import { ENDPOINTS } from "./client/endpoints.js";
import type { Call } from "./service.js";

export const API_ROOT = "/api/v1";

const MOST_AUDITED_RUNS = 100;

type Fields = Record<string, unknown>;
type Handler = (input: Fields, call: Call) => Promise<unknown>;

/** They load in this order until one has the operation, so that a short command loads little. */
const HANDLER_MODULES: readonly (() => Promise<object>)[] = [
  async () => (await import("./handlers/runs.js")).runHandlers,
  async () => (await import("./handlers/logs.js")).logHandlers,
  async () => (await import("./handlers/admin.js")).adminHandlers,
  async () => (await import("./handlers/access.js")).accessHandlers,
  async () => (await import("./handlers/dags.js")).dagHandlers,
  async () => (await import("./handlers/assets.js")).assetHandlers,
  async () => (await import("./handlers/deploys.js")).deployHandlers,
];

const handlers: Partial<Record<Operation, Handler>> = {};

async function handlerOf(name: Operation): Promise<Handler> {
  for (const load of HANDLER_MODULES) if (!handlers[name]) Object.assign(handlers, await load());
  return handlers[name]!;
}

/** Whether a call changes anything. The steps of a sign-in change nothing that others see. */
export function isChange(name: Operation, { preview, dryRun }: Fields): boolean {
  return (
    !/^GET | \/(sign-in|session|simulate)\b|\/preview$/.test(ENDPOINTS[name]) && preview !== true && dryRun !== true
  );
}

/** Adds a call of an operation to the audit log. */
export async function recordCall(
  name: Operation,
  input: Fields,
  output: unknown,
  { caller, commit }: Pick<Call, "caller" | "commit">,
): Promise<void> {
  const { runId, keys, build, runIds, total, bypassedApprovers } = output as Fields & Partial<RunsChanged>;
  const detail = {
    runId,
    keys,
    bypassedApprovers,
    ...input,
    ...(runIds && { runIds: runIds.slice(0, MOST_AUDITED_RUNS), total }),
    ...(ENDPOINTS[name].includes(" /deploys") && { build }),
  };
  const path = ENDPOINTS[name].split(" ")[1]!;
  const target = path.replaceAll(/\{(\w+)\}/g, (_, field: string) =>
    (input[field] as string).replaceAll(/[%/]/g, encodeURIComponent),
  );
  await commit((tx) => recordChange(tx, { token: auditName(caller), action: name, target: API_ROOT + target, detail }));
}

/** Gives what the operation's handler gives. The caller's permission must have been checked. */
export async function perform(name: Operation, given: Fields, call: Call): Promise<unknown> {
  // In every operation, `uri` names an asset.
  const input = typeof given.uri === "string" ? { ...given, uri: assetName(given.uri) } : given;
  const output = await (await handlerOf(name))(input, call);
  if (isChange(name, input)) await recordCall(name, input, output, call);
  return output;
}
