/** The API's operations, called in this process by a command that has opened the store. */
import { userInfo } from "node:os";
import type { Scheduler, Store } from "@taskflow/runtime/api";
import { auditName, recordChange } from "./access/audit.js";
import type { Caller } from "./access/callers.js";
import type { Input, Operation, Output } from "./api/types.js";
import { ENDPOINTS } from "./client/endpoints.js";
import { perform, recordCall } from "./perform.js";
import type { Call } from "./service.js";

/** The operations that create or change runs, preview a change, or have listeners to tell. */
const NEEDS_SCHEDULER =
  /^POST (\/runs\/|\/asset-events$|\/backfills\/|\/dags\/.*\/(runs|backfills|preview|cancel)$)|\/resume$|^DELETE \/runs\//;

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no account.
    return "unknown";
  }
}

const localCaller = (): Caller => ({ name: userName(), grants: [{ role: "admin" }], local: true });

/** It lacks what only a server has: events, a log, a status and an address. */
function localCall(store: Store, scheduler?: Scheduler): Call {
  const call: Partial<Call> = {
    store,
    scheduler,
    caller: localCaller(),
    scope: {},
    signal: new AbortController().signal,
    paced: (_, read) => read(),
    commit: (write) => store.db.transaction(write),
    // Servers notice the change in the store.
    refresh: async () => {},
  };
  return call as Call;
}

/** Calls an operation that is no stream. `withScheduler` lends a scheduler to one that needs it. `hasUnbuiltEdits` is as in `Service`. */
export async function callLocally<Name extends Operation>(
  store: Store,
  name: Name,
  input: Input<Name>,
  withScheduler: (work: (scheduler: Scheduler) => Promise<unknown>) => Promise<unknown>,
  hasUnbuiltEdits: Call["hasUnbuiltEdits"],
): Promise<Output<Name>> {
  const work = (scheduler?: Scheduler): Promise<unknown> =>
    perform(name, input as Record<string, unknown>, { ...localCall(store, scheduler), hasUnbuiltEdits });
  return (await (NEEDS_SCHEDULER.test(ENDPOINTS[name]) ? withScheduler(work) : work())) as Output<Name>;
}

/** Adds to the audit log what a command did without `callLocally`, as the operation that is most like it. */
export function recordLocally(store: Store, name: Operation, fields: Record<string, unknown>): Promise<void> {
  return recordCall(name, fields, {}, localCall(store));
}

/** Adds a rotation of the key to the audit log. It is no operation of the API, as it needs the keys. */
export async function recordKeyRotation({ db }: Store): Promise<void> {
  await recordChange(db, {
    token: auditName(localCaller()),
    action: "rotateKey",
    target: "taskflow store rotate-key",
    detail: {},
  });
}
