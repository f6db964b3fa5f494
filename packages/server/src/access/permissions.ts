/** Checks a call against the `permission` of its route and the grants of its caller. */
import { dagOfBackfill, dagOfRun, readFormerDags, type Scope, type Store } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { allows, describeGrants, grantsOf, type Role } from "@taskflow/sdk/roles";
import type { Route } from "../api/route.js";
import type { Caller } from "./callers.js";

const ABOUT_ONE_DAG = /\{(dagId|runId|backfillId)\}/;

/** The fields by which an input names what belongs to a DAG. */
interface Named {
  dagId?: string;
  runId?: string;
  runIds?: string[];
  again?: string;
  backfillId?: string;
}

function forbidden({ name, grants }: Caller, needed: string): TaskflowError {
  return new TaskflowError("forbidden", `This needs the role ${needed}, and "${name}" is ${describeGrants(grants)}.`);
}

/** The DAGs for which the caller has `role`, by their tags in the current build, under all the ids that they have had. */
export async function scopeOf(store: Store, { grants }: Caller, role: Role): Promise<Scope> {
  if (allows(grants, role)) return {};
  const dags = (await store.builds.current())?.dags ?? [];
  const allowed = new Map(dags.map(({ id, tags }) => [id, allows(grants, role, tags)]));
  for (const [formerId, dagId] of await readFormerDags(store.db))
    if (!allowed.has(formerId)) allowed.set(formerId, allowed.get(dagId) ?? false);
  return { dagIds: new Set([...allowed.keys()].filter((id) => allowed.get(id))) };
}

/** Throws unless the caller may use the route for at least some DAGs. It needs no input, so it comes before a body is read. */
export function checkRole(caller: Caller, { permission, path, scoped }: Route): void {
  if (permission === "anyone" || allows(caller.grants, permission)) return;
  if (grantsOf(caller.grants, permission).length === 0) throw forbidden(caller, permission);
  if (!scoped && !ABOUT_ONE_DAG.test(path)) throw forbidden(caller, `${permission} for all DAGs`);
}

/**
 * Throws unless the caller has `role` for each DAG, run and backfill that the input names. One that the caller may not
 * see gets the same answer as one that does not exist.
 */
export async function checkInput(store: Store, caller: Caller, role: Role, input: Named): Promise<Scope> {
  const scope = await scopeOf(store, caller, role);
  if (!scope.dagIds) return scope;
  const check = async (what: string, id: string, dagId: string | undefined): Promise<void> => {
    if (dagId !== undefined && scope.dagIds!.has(dagId)) return;
    const { dagIds: visible } = await scopeOf(store, caller, "viewer");
    if (dagId !== undefined && (visible?.has(dagId) ?? true)) throw forbidden(caller, `${role} for the DAG "${dagId}"`);
    throw new TaskflowError("not_found", `There is no ${what} "${id}" that "${caller.name}" may see.`);
  };
  const { dagId, runId, runIds = [], again, backfillId } = input;
  if (dagId !== undefined) await check("DAG", dagId, dagId);
  if (backfillId !== undefined) await check("backfill", backfillId, await dagOfBackfill(store.db, backfillId));
  for (const id of [runId, again, ...runIds].filter((each) => each !== undefined))
    await check("run", id, await dagOfRun(store.db, id));
  return scope;
}

/**
 * Throws if an approval names who may answer it, and the caller is not among them. Nothing can hold back a `local`
 * caller, whose name proves nothing either, so it gives what that one has bypassed.
 */
export function checkApprover(
  { name, session, local }: Caller,
  taskId: string,
  approvers: readonly string[] | undefined,
): string[] | undefined {
  if (local || !approvers) return approvers && [...approvers];
  const isCaller = (approver: string): boolean =>
    approver.startsWith("group:")
      ? (session?.groups.includes(approver.slice("group:".length)) ?? false)
      : approver === name;
  if (approvers.some(isCaller)) return undefined;
  throw new TaskflowError("forbidden", `Only ${approvers.join(" or ")} may answer "${taskId}", and you are "${name}".`);
}
