/** Carries out an operation and records it in the audit log, for the server and for a local command alike. */
import { recordChange } from "./access/audit.js";
import type { routes } from "./api/routes.js";
import type { Operation, RunsChanged } from "./api/types.js";
import { ENDPOINTS } from "./client/endpoints.js";
import { accessHandlers } from "./handlers/access.js";
import { adminHandlers } from "./handlers/admin.js";
import { dagHandlers } from "./handlers/dags.js";
import { deployHandlers } from "./handlers/deploys.js";
import { logHandlers } from "./handlers/logs.js";
import { runHandlers } from "./handlers/runs.js";
import type { Call, Handlers } from "./service.js";

export const API_ROOT = "/api/v1";

const MOST_AUDITED_RUNS = 100;

const handlers: Handlers<typeof routes> = {
  ...dagHandlers,
  ...runHandlers,
  ...logHandlers,
  ...adminHandlers,
  ...deployHandlers,
  ...accessHandlers,
};

type Fields = Record<string, unknown>;

/** Whether a call changes anything. The steps of a sign-in change nothing that others see. */
export function isChange(name: Operation, { preview, dryRun }: Fields): boolean {
  return !/^GET | \/(sign-in|session)\b/.test(ENDPOINTS[name]) && preview !== true && dryRun !== true;
}

/** Adds a call of an operation to the audit log. */
export async function recordCall(
  name: Operation,
  input: Fields,
  output: unknown,
  { caller, commit }: Pick<Call, "caller" | "commit">,
): Promise<void> {
  const { runId, keys, build, runIds, total } = output as Record<"runId" | "keys" | "build", unknown> &
    Partial<RunsChanged>;
  const detail = {
    runId,
    keys,
    ...input,
    ...(runIds && { runIds: runIds.slice(0, MOST_AUDITED_RUNS), total }),
    ...(name in deployHandlers && { build }),
  };
  const path = ENDPOINTS[name].split(" ")[1]!;
  const target = path.replaceAll(/\{(\w+)\}/g, (_, field: string) =>
    (input[field] as string).replaceAll(/[%/]/g, encodeURIComponent),
  );
  const token = caller.local ? `${caller.name} (command line)` : caller.name;
  await commit((tx) => recordChange(tx, { token, action: name, target: API_ROOT + target, detail }));
}

/** Gives what the operation's handler gives. The caller's permission must have been checked. */
export async function perform(name: Operation, input: Fields, call: Call): Promise<unknown> {
  const output = await (handlers[name] as (input: unknown, call: Call) => Promise<unknown>)(input, call);
  if (isChange(name, input)) await recordCall(name, input, output, call);
  return output;
}
