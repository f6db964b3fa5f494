/** Joins each route to its handler: caller, permission, input and answer. */
import { isDeepStrictEqual } from "node:util";
import type { Scope } from "@taskflow/runtime/api";
import { stringifyExactJson } from "@taskflow/sdk/exact-json";
import { type Context, Hono } from "hono";
import { stream, streamSSE } from "hono/streaming";
import { findCaller } from "../access/callers.js";
import { checkInput, checkRole } from "../access/permissions.js";
import type { Route } from "../api/route.js";
import { routes } from "../api/routes.js";
import type { Operation } from "../api/types.js";
import { KEEP_ALIVE_MS } from "../client/transport.js";
import { isChange, perform } from "../perform.js";
import type { Service } from "../service.js";
import type { Authentication } from "./authentication.js";
import { refusal } from "./errors.js";
import { type Guarded, readBody } from "./guards.js";
import { readInput } from "./input.js";

/** Without a reason, each abort would make an error with a stack trace. */
const CALL_ENDED = new Error("The call has ended.");

/** Every operation, at its path below the API's root. */
export function operations(service: Service, { byToken, anonymous }: Authentication): Hono<Guarded> {
  const app = new Hono<Guarded>();
  for (const [name, route] of Object.entries(routes) as [Operation, Route][]) {
    app.on(
      route.method,
      route.path.replaceAll(/\{(\w+)\}/g, ":$1"),
      route.permission === "anyone" ? anonymous : byToken,
      (context, next) => {
        checkRole(context.var.caller, route);
        return next();
      },
      readBody(route),
      (context) => answer(name, route, context, service),
    );
  }
  return app;
}

async function answer(name: Operation, route: Route, context: Context<Guarded>, service: Service): Promise<Response> {
  const caller = context.get("caller");
  const input = readInput(route, context.req, context.get("body"));
  const changes = isChange(name, input);
  if (changes && service.status.draining && name !== "cancelRun" && name !== "cancelRuns") {
    return refusal("unavailable", "The server is stopping. Try again once it is back.");
  }
  const { store } = service;
  const { permission } = route;
  const findScope = async (): Promise<Scope> =>
    permission === "anyone" ? {} : checkInput(store, caller, permission, input);
  const scope = await findScope();

  const ended = new AbortController();
  const end = (): void => {
    service.closing.removeEventListener("abort", end);
    ended.abort(CALL_ENDED);
  };
  service.closing.addEventListener("abort", end);
  context.env.outgoing.once("close", end);

  const output = await perform(name, input, { ...service, caller, scope, signal: ended.signal });
  if (route.stream === "events") {
    const stillAllowed = async (): Promise<boolean> =>
      isDeepStrictEqual(await findCaller(store, context.var.token), caller) &&
      isDeepStrictEqual(await findScope(), scope);
    return sendEvents(context, output as AsyncIterable<object>, service, end, stillAllowed);
  }
  if (route.stream === "text") return sendText(context, output as AsyncIterable<string>);
  if (changes) service.events.publish({ type: "changed", action: name });
  return context.body(stringifyExactJson(output), route.status ?? 200, { "content-type": "application/json" });
}

function sendEvents(
  context: Context<Guarded>,
  events: AsyncIterable<object>,
  service: Service,
  end: () => void,
  stillAllowed: () => Promise<boolean>,
): Response {
  context.header("x-accel-buffering", "no");
  return streamSSE(context, async (response) => {
    // The comment keeps proxies from closing the stream, and tells the caller that it still works.
    const keepAlive = async (): Promise<unknown> => ((await stillAllowed()) ? response.write(":\n\n") : end());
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
