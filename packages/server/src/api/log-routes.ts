import { LogMatch, LogRange, MapIndex } from "@taskflow/runtime/api";
import { z } from "zod";
import { listOf, map, paging, type Route, whole } from "./route.js";

const attempt = whole.optional().describe("Default: the latest. 0 has the callbacks of a task that never started.");
const range = {
  start: whole.optional().describe("Read on from this offset."),
  end: whole.optional().describe("Without `start`: read up to this offset."),
  bytes: whole.min(1).max(4_194_304).optional().describe("Default: 262144."),
};

export const logRoutes = {
  listLogs: {
    method: "get",
    path: "/runs/{runId}/logs",
    summary: "List a run's logs that are not empty; that of its own callbacks has an empty `taskId`",
    permission: "viewer",
    query: z.object({ taskId: z.string().optional() }),
    response: listOf(
      z.object({ runId: z.string(), taskId: z.string(), mapIndex: MapIndex, attempt: z.int(), size: z.int() }),
    ),
  },
  getRunLog: {
    method: "get",
    path: "/runs/{runId}/log",
    summary: "Read part of what a run's own callbacks and listeners printed; by default the end",
    permission: "viewer",
    query: z.object(range),
    response: LogRange,
  },
  getLog: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/log",
    summary: "Read part of an attempt's log; by default its end",
    permission: "viewer",
    query: z.object({ map, attempt, ...range }),
    response: LogRange,
  },
  searchLog: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/log/search",
    summary: "Find the first lines of an attempt's log that hold a text, in any case",
    permission: "viewer",
    query: z.object({ map, attempt, text: z.string().min(1).max(1000), limit: paging.limit }),
    response: z.object({ items: z.array(LogMatch), live: LogRange.shape.live }),
  },
  followLog: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/log/stream",
    summary: "Follow an attempt's log as `log` events; the last has `live: false`",
    permission: "viewer",
    query: z.object({ map, attempt, start: whole.optional().describe("Default: 0.") }),
    response: LogRange,
    stream: "events",
  },
  downloadLog: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/log/text",
    summary: "Get an attempt's whole log as plain text",
    permission: "viewer",
    query: z.object({ map, attempt }),
    response: z.string(),
    stream: "text",
  },
} as const satisfies Record<string, Route>;
