import { OpenAPIHono } from "@hono/zod-openapi";
import { z } from "zod";
import { accessRoutes } from "../api/access-routes.js";
import { adminRoutes } from "../api/admin-routes.js";
import { assetRoutes } from "../api/asset-routes.js";
import { dagRoutes } from "../api/dag-routes.js";
import { deployRoutes } from "../api/deploy-routes.js";
import type { Route } from "../api/route.js";
import { logRoutes } from "../api/log-routes.js";
import { runRoutes } from "../api/run-routes.js";
import { ApiError } from "../api/shapes.js";

const TABLES: Record<string, Record<string, Route>> = {
  DAGs: dagRoutes,
  Assets: assetRoutes,
  Runs: runRoutes,
  Logs: logRoutes,
  Admin: adminRoutes,
  Deploys: deployRoutes,
  Access: accessRoutes,
};
const MEDIA_TYPES = { json: "application/json", events: "text/event-stream", text: "text/plain" };

/** The OpenAPI 3.1 document, made from the schemas that check the requests. */
export function openApiDocument(root: string, version: string): object {
  const app = new OpenAPIHono();
  app.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  for (const [tag, table] of Object.entries(TABLES)) {
    for (const [
      operationId,
      { method, path, summary, permission, query, body, response, status, stream },
    ] of Object.entries(table)) {
      const params = z.object(
        Object.fromEntries([...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => [name, z.string()])),
      );
      app.openAPIRegistry.registerPath({
        operationId,
        method,
        path: root + path,
        summary,
        ...(permission === "anyone" ? { security: [] } : { description: `Needs the role ${permission}.` }),
        tags: [tag],
        request: { params, query, body: body && { content: { [MEDIA_TYPES.json]: { schema: body } } } },
        responses: {
          [status ?? 200]: {
            description: "Success",
            content: { [MEDIA_TYPES[stream ?? "json"]]: { schema: response } },
          },
          default: { description: "A refusal or a failure", content: { [MEDIA_TYPES.json]: { schema: ApiError } } },
        },
      });
    }
  }
  return app.getOpenAPI31Document({
    openapi: "3.1.0",
    info: { title: "Taskflow", version },
    security: [{ token: [] }],
  });
}
