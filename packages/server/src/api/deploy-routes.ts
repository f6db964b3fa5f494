import { z } from "zod";
import { listOf, type Route } from "./route.js";
import { Deploy } from "./shapes.js";

const Deployed = z.object({ build: z.string(), dags: z.int().describe("How many DAGs it has.") });

export const deployRoutes = {
  listDeploys: {
    method: "get",
    path: "/deploys",
    summary: "List the latest 100 deploys, newest first",
    permission: "viewer",
    response: listOf(Deploy),
  },
  deployBuild: {
    method: "post",
    path: "/deploys",
    summary: "Upload a build, which new runs then use",
    permission: "admin",
    body: z.strictObject({
      manifest: z.string().describe("The text of `manifest.json`."),
      files: z.record(z.string(), z.string()).describe("The manifest's `files`, each in base64."),
    }),
    largeBody: true,
    response: Deployed,
    status: 201,
  },
  rollBack: {
    method: "post",
    path: "/deploys/rollback",
    summary: "Make an earlier build the current one again",
    permission: "admin",
    body: z.strictObject({ build: z.string().optional().describe("The start of its hash. Default: the one before.") }),
    response: Deployed,
  },
} as const satisfies Record<string, Route>;
