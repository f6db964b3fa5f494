import {
  deletePool,
  forecastInChild,
  formatVariablesFile,
  getPool,
  isoTime,
  listPools,
  listQueues,
  listWorkers,
  setPool,
  type Store,
} from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson, stringifyExactJson } from "@taskflow/sdk/exact-json";
import { grantsOf, ROLES } from "@taskflow/sdk/roles";
import { suggest } from "@taskflow/sdk/suggest";
import { toVariableText } from "@taskflow/sdk/variable";
import { scopeOf } from "../access/permissions.js";
import type { adminRoutes } from "../api/admin-routes.js";
import type { Connection, Input, ServerEvent, Variable } from "../api/types.js";
import type { Call, Handlers } from "../service.js";

const DONE = { ok: true } as const;

function pick<Item>(what: string, name: string, items: Item[], nameOf: (item: Item) => string): Item {
  const found = items.find((item) => nameOf(item) === name);
  if (found) return found;
  throw new TaskflowError("not_found", `There is no ${what} "${name}". ${suggest(name, items.map(nameOf))}`);
}

// Everything here goes through the listings, in which secrets are masked.
async function findVariable({ secrets }: Store, key: string): Promise<Variable> {
  return pick("Variable", key, await secrets.listVariables(), (variable) => variable.key);
}

async function findConnection({ secrets }: Store, id: string): Promise<Connection> {
  return pick("connection", id, await secrets.listConnections(), (connection) => connection.id);
}

async function* visibleEvents(
  filter: Input<"events">,
  { store, events, caller, scope, signal }: Call,
): AsyncGenerator<ServerEvent> {
  for await (const event of events.listen(filter, signal)) {
    if (event.type === "build") scope = await scopeOf(store, caller, "viewer");
    if (!("dagId" in event) || (scope.dagIds?.has(event.dagId) ?? true)) yield event;
  }
}

export const adminHandlers: Handlers<typeof adminRoutes> = {
  async getStatus(_, { store, status, scope, caller: { name, grants, session, expiresAt } }) {
    const role = ROLES.findLast((each) => grantsOf(grants, each).length > 0)!;
    const token = { name, role, grants, session: session !== undefined, expiresAt: isoTime(expiresAt) };
    // Build errors quote the source of any DAG.
    return {
      ...status,
      ...(scope.dagIds && { buildErrors: null }),
      token,
      build: (await store.builds.current())?.hash ?? null,
    };
  },
  events: async (filter, call) => visibleEvents(filter, call),

  simulate: (request, { store, signal }) => forecastInChild(store.project, request, signal),
  listPools: async (_, { store }) => ({ items: await listPools(store) }),
  async getPool({ name }, { store, scope: { dagIds } }) {
    const pool = await getPool(store, name);
    const isVisible = ({ dagId }: { dagId: string }): boolean => dagIds?.has(dagId) ?? true;
    return { ...pool, holders: pool.holders.filter(isVisible), waiters: pool.waiters.filter(isVisible) };
  },
  setPool: ({ name, ...pool }, { store }) => setPool(store, name, pool),
  deletePool: ({ name }, { store }) => deletePool(store, name).then(() => DONE),
  listWorkers: async (_, { store }) => ({ items: await listWorkers(store.db) }),
  async listQueues(_, { store, scope }) {
    const queues = await listQueues(store, await listWorkers(store.db));
    return {
      items: queues.map((queue) => ({ ...queue, dagIds: queue.dagIds.filter((id) => scope.dagIds?.has(id) ?? true) })),
    };
  },

  listVariables: async (_, { store }) => ({ items: await store.secrets.listVariables() }),
  getVariable: ({ key }, { store }) => findVariable(store, key),
  async setVariable({ key, value, json, ...edit }, { store }) {
    const given = json && typeof value === "string" ? { text: value, json } : undefined;
    const text = value === undefined ? undefined : (given ?? toVariableText(key, value));
    await store.secrets.editVariable(key, { value: text, json, ...edit });
    return findVariable(store, key);
  },
  async deleteVariable({ key }, { store }) {
    if (!(await store.secrets.deleteVariable(key))) await findVariable(store, key);
    return DONE;
  },
  async exportVariables(_, { store }) {
    const all = await store.secrets.listVariables();
    const open = all.filter(({ masked }) => !masked);
    const file = formatVariablesFile(
      open.map(({ key, value, json, declared, description }) => ({
        name: key,
        value: { text: value, json, secret: declared ? false : undefined, description: description ?? undefined },
      })),
    );
    return {
      variables: parseExactJson(file) as Record<string, unknown>,
      file,
      omitted: all.filter(({ masked }) => masked).map(({ key }) => key),
    };
  },
  async importVariables({ variables, file, preview }, { store }) {
    if ((variables === undefined) === (file === undefined))
      throw new TaskflowError("invalid", "Send either `variables` or `file`.");
    const keys = await store.secrets.importVariables(file ?? stringifyExactJson(variables), { preview });
    return { imported: keys.length, keys };
  },

  listConnections: async (_, { store }) => ({ items: await store.secrets.listConnections() }),
  async setConnection({ id, url, description, expected }, { store }) {
    await store.secrets.setConnection(id, url, description, expected);
    return findConnection(store, id);
  },
  importConnections: async ({ file }, { store }) => ({ keys: await store.secrets.importConnections(file) }),
  async deleteConnection({ id }, { store }) {
    if (!(await store.secrets.deleteConnection(id))) await findConnection(store, id);
    return DONE;
  },
};
