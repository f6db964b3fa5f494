import { Forecast, Json, Pool, PoolDetail, Queue } from "@taskflow/runtime/api";
import { MOST_SLOTS } from "@taskflow/sdk/pools";
import { z } from "zod";
import { Done, expecting, listOf, type Route } from "./route.js";
import { Connection, ServerEvent, Status, Variable, Worker } from "./shapes.js";

const WRONG_SLOTS = `A pool cannot have this many slots. Enter a whole number from 0 to ${MOST_SLOTS}.`;

const slots = z.int32({ error: WRONG_SLOTS, abort: true }).nonnegative(WRONG_SLOTS);
const description = z.string().max(1000).optional();
const expected = expecting({ updatedAt: Variable.shape.updatedAt, description: Variable.shape.description });

export const adminRoutes = {
  getStatus: {
    method: "get",
    path: "/status",
    summary: "Describe the server and the token",
    permission: "viewer",
    scoped: true,
    response: Status,
  },
  events: {
    method: "get",
    path: "/events",
    summary: "Follow changes of state",
    permission: "viewer",
    scoped: true,
    query: z.object({ dagId: z.string().optional(), runId: z.string().optional() }),
    response: ServerEvent,
    stream: "events",
  },
  simulate: {
    method: "post",
    path: "/simulate",
    summary: "Forecast missed SLAs, waits and load, which changes nothing",
    permission: "operator",
    body: z.strictObject({
      days: z.number().positive().max(366).optional().describe("Default: 7."),
      pools: z.record(z.string(), slots).optional().describe("Other sizes of pools, to compare with."),
      manifest: z.string().optional().describe("The text of another build's `manifest.json`, to compare with."),
    }),
    largeBody: true,
    response: Forecast,
  },
  listPools: {
    method: "get",
    path: "/pools",
    summary: "List pools",
    permission: "viewer",
    scoped: true,
    response: listOf(Pool),
  },
  getPool: {
    method: "get",
    path: "/pools/{name}",
    summary: "Get a pool and who holds it",
    permission: "viewer",
    scoped: true,
    response: PoolDetail,
  },
  setPool: {
    method: "put",
    path: "/pools/{name}",
    summary: "Create or change a pool",
    permission: "admin",
    body: z.strictObject({
      slots: slots.optional().describe("Default: the present number."),
      rate: Pool.shape.rate.optional().describe("`null` removes it. Default: the present rate."),
      description,
      expected: expecting({ slots: Pool.shape.slots, rate: Pool.shape.rate, description: Pool.shape.description }),
    }),
    response: Pool,
  },
  deletePool: {
    method: "delete",
    path: "/pools/{name}",
    summary: "Delete a pool",
    permission: "admin",
    response: Done,
  },
  listWorkers: {
    method: "get",
    path: "/workers",
    summary: "List the live remote workers",
    permission: "viewer",
    scoped: true,
    response: listOf(Worker),
  },
  listQueues: {
    method: "get",
    path: "/queues",
    summary: "List the queues, served or not",
    permission: "viewer",
    scoped: true,
    response: listOf(Queue),
  },
  listVariables: {
    method: "get",
    path: "/variables",
    summary: "List Variables",
    permission: "viewer",
    response: listOf(Variable),
  },
  getVariable: {
    method: "get",
    path: "/variables/{key}",
    summary: "Get a Variable",
    permission: "viewer",
    response: Variable,
  },
  setVariable: {
    method: "put",
    path: "/variables/{key}",
    summary: "Set a Variable",
    permission: "admin",
    body: z.strictObject({
      value: Json.optional().describe("A string is stored as text, all else as JSON. Default: the present value."),
      json: z
        .boolean()
        .optional()
        .describe("Whether the string `value`, or else the present text, is JSON. Its long numbers keep their digits."),
      secret: z
        .boolean()
        .optional()
        .describe("Whether it is masked. Default: as declared before, or else by its key and its content."),
      description,
      expected,
    }),
    response: Variable,
  },
  deleteVariable: {
    method: "delete",
    path: "/variables/{key}",
    summary: "Delete a Variable",
    permission: "admin",
    response: Done,
  },
  exportVariables: {
    method: "get",
    path: "/variables-export",
    summary: "Export the Variables that are not secret",
    permission: "viewer",
    response: z.object({
      variables: z.record(z.string(), Json),
      file: z.string().describe("The same as text, in which long numbers keep their digits."),
      omitted: z.array(z.string()).describe("The keys of those that are secret or hold a secret."),
    }),
  },
  importVariables: {
    method: "post",
    path: "/variables-import",
    summary: "Set many Variables at once",
    permission: "admin",
    largeBody: true,
    body: z.strictObject({
      variables: z.record(z.string(), Json).optional(),
      file: z.string().optional().describe("In place of `variables`: the text of an exported file."),
      preview: z.boolean().optional().describe("Only check the file, and list its keys."),
    }),
    response: z.object({ imported: z.int(), keys: z.array(z.string()) }),
  },
  listConnections: {
    method: "get",
    path: "/connections",
    summary: "List connections",
    permission: "viewer",
    response: listOf(Connection),
  },
  setConnection: {
    method: "put",
    path: "/connections/{id}",
    summary: "Set a connection",
    permission: "admin",
    body: z.strictObject({
      url: z.string().optional().describe("A `***` keeps the secret in its place. Default: the present URL."),
      description,
      expected,
    }),
    response: Connection,
  },
  importConnections: {
    method: "post",
    path: "/connections-import",
    summary: "Set many connections at once",
    permission: "admin",
    body: z.strictObject({
      file: z.string().describe("The text that `airflow connections export` writes: JSON, YAML or env."),
    }),
    response: z.object({ keys: z.array(z.string()).describe("Their ids.") }),
  },
  deleteConnection: {
    method: "delete",
    path: "/connections/{id}",
    summary: "Delete a connection",
    permission: "admin",
    response: Done,
  },
} as const satisfies Record<string, Route>;
