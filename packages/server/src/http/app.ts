import { pingStore } from "@taskflow/runtime/api";
import { readFile } from "node:fs/promises";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { serveStatic } from "@hono/node-server/serve-static";
import { isTaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import { type Handler, Hono, type MiddlewareHandler } from "hono";
import { html } from "hono/html";
import { getPath } from "hono/utils/url";
import type { Logger } from "pino";
import type { Caller } from "../access/callers.js";
import { scopeOf } from "../access/permissions.js";
import type { Metrics } from "../monitoring/metrics.js";
import { API_ROOT } from "../perform.js";
import type { Service } from "../service.js";
import { createAuthentication } from "./authentication.js";
import { errorResponse, refusal } from "./errors.js";
import { type Guarded, ownPagesOnly, pageHeaders } from "./guards.js";
import { operations } from "./operations.js";

/** How long `/healthz` waits for the store, in milliseconds. */
const PING_TIMEOUT = 2000;

/** All that the server answers: the API, health, metrics and the web app. */
export function createApp(
  service: Service,
  metrics: Metrics,
  { trustProxy }: { trustProxy?: boolean | undefined },
): Hono<Guarded> {
  const { store, status, log } = service;
  const prefix = (): string => new URL(service.address()).pathname.replace(/\/$/, "");
  const app = new Hono<Guarded>({ getPath: (request) => withoutPrefix(getPath(request), decodeURI(prefix())) });
  const authentication = createAuthentication(store, trustProxy);
  const { byToken } = authentication;
  const sameOrigin = ownPagesOnly(() => service.address());
  app.use(logRequests(log), pageHeaders);
  app.onError((error, { req }) => {
    if (!isTaskflowError(error)) log.error({ err: error, method: req.method, path: req.path }, "request failed");
    return errorResponse(error);
  });

  app.get("/healthz", async (context) => {
    const answered = pingStore(store.db).then(
      () => true,
      () => false,
    );
    const isReachable = await Promise.race([answered, sleep(PING_TIMEOUT, false, { ref: false })]);
    const state = service.scheduler.isStalled ? "stalled" : status.draining ? "draining" : "ok";
    const health = isReachable ? state : "store unreachable";
    return context.json({ status: health }, health === "ok" ? 200 : 503);
  });
  app.get("/metrics", sameOrigin, byToken, async (context) =>
    context.text(await metrics.render(await scopeOf(store, context.var.caller, "viewer")), 200, {
      "content-type": "text/plain; version=0.0.4; charset=utf-8",
    }),
  );

  app.use("/api/*", sameOrigin);
  app.get(`${API_ROOT}/openapi.json`, byToken, async (context) => {
    const { openApiDocument } = await import("./openapi.js");
    return context.json(openApiDocument(prefix() + API_ROOT, status.version));
  });
  app.route(API_ROOT, operations(service, authentication));
  app.all("/api/*", byToken, ({ req }) =>
    refusal("not_found", `There is no operation ${req.method} ${req.path}. ${API_ROOT}/openapi.json lists them.`),
  );

  const root = path.join(installationRoot, "dist/ui");
  const page: Handler = async (context) => {
    const text = await readFile(path.join(root, "index.html"), "utf8");
    const base = await html`<base href="${prefix()}/" />`;
    return context.html(text.replace("<head>", () => `<head>${base}`));
  };
  app.use(cacheAssets);
  app.on("GET", ["/", "/index.html"], page);
  app.get("*", serveStatic({ root }));
  app.get("/assets/:file{.+\\.(?:js|css)}", (context) => context.notFound());
  app.get("*", page);
  return app;
}

/** A proxy may pass the prefix on or take it off, so both forms are answered. */
function withoutPrefix(requested: string, prefix: string): string {
  return `${requested}/`.startsWith(`${prefix}/`) ? requested.slice(prefix.length) || "/" : requested;
}

/** The names of the web app's scripts and styles hold a hash of their content. */
const cacheAssets: MiddlewareHandler = async (context, next) => {
  await next();
  const isPage = !context.res.ok || context.res.headers.get("content-type")?.startsWith("text/html");
  const hashed = context.req.path.startsWith("/assets/") && !isPage;
  context.header("cache-control", hashed ? "public, max-age=31536000, immutable" : "no-cache");
};

function logRequests(log: Logger): MiddlewareHandler<Guarded> {
  return async (context, next) => {
    const started = performance.now();
    await next();
    const { method, path: target } = context.req;
    const { status } = context.res;
    const token = (context.get("caller") as Caller | undefined)?.name;
    const level = method === "GET" && status < 400 ? "debug" : "info";
    log[level]({ method, path: target, status, token, ms: Math.round(performance.now() - started) }, "request");
  };
}
