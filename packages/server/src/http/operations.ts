/** Joins each route to its handler: role, input, answer and audit. */
import { stringifyExactJson } from "@taskflow/sdk/exact-json";
import { type Context, Hono } from "hono";
import { stream, streamSSE } from "hono/streaming";
import { recordChange } from "../access/audit.js";
import { findCaller } from "../access/tokens.js";
import type { Route } from "../api/route.js";
import { routes } from "../api/routes.js";
import type { Operation, RunsChanged } from "../api/types.js";
import { adminHandlers } from "../handlers/admin.js";
import { dagHandlers } from "../handlers/dags.js";
import { logHandlers } from "../handlers/logs.js";
import { runHandlers } from "../handlers/runs.js";
import type { Call, Handlers, Service } from "../service.js";
import { refusal } from "./errors.js";
import type { Guarded } from "./guards.js";
import { readInput } from "./input.js";

const handlers: Handlers<typeof routes> = { ...dagHandlers, ...runHandlers, ...logHandlers, ...adminHandlers };

/** A stream sends a comment this often, so that proxies keep it open, and checks that its token still holds. */
const KEEP_ALIVE_MS = 15_000;
const MOST_AUDITED_RUNS = 100;
/** Without a reason, each abort would make an error with a stack trace. */
const CALL_ENDED = new Error("The call has ended.");

/** Every operation, at its path below the API's root. */
export function operations(service: Service): Hono<Guarded> {
  const app = new Hono<Guarded>();
  for (const [name, route] of Object.entries(routes) as [Operation, Route][]) {
    app.on(route.method, route.path.replaceAll(/\{(\w+)\}/g, ":$1"), (context) =>
      answer(name, route, context, service),
    );
  }
  return app;
}

async function answer(name: Operation, route: Route, context: Context<Guarded>, service: Service): Promise<Response> {
  const caller = context.get("caller");
  const changes = route.method !== "get";
  if ((changes || route.admin) && caller.role !== "admin") {
    return refusal("forbidden", `The token "${caller.name}" is read-only, and this needs an admin token.`);
  }
  if (changes && service.status.draining && name !== "cancelRun" && name !== "cancelRuns") {
    return refusal("unavailable", "The server is stopping. Try again once it is back.");
  }

  const input = readInput(route, context.req, context.get("body"));
  const ended = new AbortController();
  const end = (): void => {
    service.closing.removeEventListener("abort", end);
    ended.abort(CALL_ENDED);
  };
  service.closing.addEventListener("abort", end);
  context.env.outgoing.once("close", end);

  const handle = handlers[name] as (input: unknown, call: Call) => Promise<unknown>;
  const output = await handle(input, { ...service, caller, signal: ended.signal });
  if (route.stream === "events") return sendEvents(context, output as AsyncIterable<object>, service, end);
  if (route.stream === "text") return sendText(context, output as AsyncIterable<string>);
  if (changes && input.preview !== true && input.dryRun !== true) {
    const { runId, keys, runIds, total } = output as { runId?: string; keys?: string[] } & Partial<RunsChanged>;
    const detail = { runId, keys, ...input, ...(runIds && { runIds: runIds.slice(0, MOST_AUDITED_RUNS), total }) };
    await service.commit((tx) =>
      recordChange(tx, { token: caller.name, action: name, target: context.req.path, detail }),
    );
    service.events.publish({ type: "changed", action: name });
  }
  return context.body(stringifyExactJson(output), route.status ?? 200, { "content-type": "application/json" });
}

function sendEvents(
  context: Context<Guarded>,
  events: AsyncIterable<object>,
  service: Service,
  end: () => void,
): Response {
  context.header("x-accel-buffering", "no");
  return streamSSE(context, async (response) => {
    const keepAlive = async (): Promise<unknown> =>
      (await findCaller(service.store.db, context.var.token)) ? response.write(":\n\n") : end();
    const timer = setInterval(() => void keepAlive().catch(end), KEEP_ALIVE_MS);
    try {
      for await (const event of events) {
        await response.write(
          `event: ${"type" in event ? String(event.type) : "log"}\ndata: ${JSON.stringify(event)}\n\n`,
        );
      }
    } catch (error) {
      service.log.error({ err: error, path: context.req.path }, "stream failed");
    } finally {
      clearInterval(timer);
    }
  });
}

function sendText(context: Context<Guarded>, pieces: AsyncIterable<string>): Response {
  context.header("content-type", "text/plain; charset=utf-8");
  return stream(context, async (response) => {
    for await (const piece of pieces) await response.write(piece);
  });
}
