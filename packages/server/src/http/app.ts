import { pingStore } from "@taskflow/runtime/api";
import path from "node:path";
import { serveStatic } from "@hono/node-server/serve-static";
import { isTaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import { Hono, type MiddlewareHandler } from "hono";
import type { Logger } from "pino";
import type { Caller } from "../access/tokens.js";
import type { Metrics } from "../monitoring/metrics.js";
import type { Service } from "../service.js";
import { errorResponse, refusal } from "./errors.js";
import { authenticate, type Guarded, pageHeaders, readBody, sameOrigin } from "./guards.js";
import { operations } from "./operations.js";

const API = "/api/v1";

/** All that the server answers: the API, health, metrics and the web app. */
export function createApp(service: Service, metrics: Metrics): Hono<Guarded> {
  const { store, status, log } = service;
  const app = new Hono<Guarded>();
  app.use(logRequests(log), pageHeaders);
  app.onError((error, { req }) => {
    if (!isTaskflowError(error)) log.error({ err: error, method: req.method, path: req.path }, "request failed");
    return errorResponse(error);
  });

  app.get("/healthz", async (context) => {
    const health = await pingStore(store.db).then(
      () => (status.draining ? "draining" : "ok"),
      () => "store unreachable",
    );
    return context.json({ status: health }, health === "ok" ? 200 : 503);
  });
  app.get("/metrics", sameOrigin, authenticate(store.db), async (context) =>
    context.text(await metrics.render(), 200, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }),
  );

  app.use("/api/*", sameOrigin, authenticate(store.db), readBody);
  app.get(`${API}/openapi.json`, async (context) => {
    const { openApiDocument } = await import("./openapi.js");
    return context.json(openApiDocument(API, status.version));
  });
  app.route(API, operations(service));
  app.all("/api/*", ({ req }) =>
    refusal("not_found", `There is no operation ${req.method} ${req.path}. ${API}/openapi.json lists them.`),
  );

  const root = path.join(installationRoot, "dist/ui");
  app.get("*", cacheAssets, serveStatic({ root }));
  app.get("/assets/:file{.+\\.(?:js|css)}", (context) => context.notFound());
  app.get("*", serveStatic({ root, path: "index.html" }));
  return app;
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
