import { pageOf, Time } from "@taskflow/runtime/api";
import { z } from "zod";
import { Done, listOf, paging, type Route } from "./route.js";
import { AuditEntry, Role, Token } from "./shapes.js";

const Session = z.object({ token: z.string(), name: z.string(), expiresAt: Time });

export const accessRoutes = {
  getSignIn: {
    method: "get",
    path: "/sign-in",
    summary: "Say whether people can sign in through a provider",
    permission: "anyone",
    response: z.object({ provider: z.boolean() }),
  },
  startSignIn: {
    method: "post",
    path: "/sign-in/start",
    summary: "Start a sign-in: send the browser to `url`, and keep `verifier`",
    permission: "anyone",
    response: z.object({ url: z.string(), verifier: z.string() }),
  },
  finishSignIn: {
    method: "post",
    path: "/sign-in/finish",
    summary: "Turn the provider's answer into a session",
    permission: "anyone",
    body: z.strictObject({
      query: z.string().describe("The query string with which the provider sent the browser back."),
      verifier: z.string(),
    }),
    response: Session,
  },
  copySession: {
    method: "post",
    path: "/session/copy",
    summary: "Make a second session, for the command line, that expires with the caller's",
    permission: "viewer",
    scoped: true,
    response: Session,
  },
  signOut: {
    method: "delete",
    path: "/session",
    summary: "End the caller's session. An API token stays valid",
    permission: "viewer",
    scoped: true,
    response: Done,
  },
  listTokens: { method: "get", path: "/tokens", summary: "List tokens", permission: "admin", response: listOf(Token) },
  createToken: {
    method: "post",
    path: "/tokens",
    summary: "Make a token, which is shown this once",
    permission: "admin",
    body: z.strictObject({
      name: z.string(),
      role: z.enum([...Role.options, "read"]).describe("`read` is another name for `viewer`."),
      tags: z.array(z.string()).optional().describe("Only for the DAGs with one of these tags. Default: all DAGs."),
      expiresIn: z.string().optional().describe("A duration, such as `90d`. Default: it does not expire."),
    }),
    response: Token.extend({ token: z.string() }),
    status: 201,
  },
  revokeToken: {
    method: "delete",
    path: "/tokens/{name}",
    summary: "Revoke a token",
    permission: "admin",
    response: Done,
  },
  listAudit: {
    method: "get",
    path: "/audit",
    summary: "List the changes that people and programs made, newest first",
    permission: "viewer",
    query: z.object({
      token: z.string().optional().describe("Who made it."),
      action: z.string().optional(),
      search: z.string().max(200).optional().describe("Words that the entry holds anywhere, in any case."),
      ...paging,
    }),
    response: pageOf(AuditEntry),
  },
} as const satisfies Record<string, Route>;
