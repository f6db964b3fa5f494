/** Finds out who is calling, and slows an address from which sign-ins keep failing. */
import type { Store } from "@taskflow/runtime/api";
import type { Context, MiddlewareHandler } from "hono";
import { ENVIRONMENT_TOKEN, findCaller } from "../access/callers.js";
import { FailedSignIns } from "../access/failures.js";
import { refusal } from "./errors.js";
import type { Guarded } from "./guards.js";

/** A `TASKFLOW_TOKEN` that is shorter than this may be a word that can be guessed. */
const UNGUESSABLE_LENGTH = 32;

export interface Authentication {
  /** Finds the caller by the bearer token, or refuses. */
  byToken: MiddlewareHandler<Guarded>;
  /** Lets a request through without a token. A refusal of it counts as a failed sign-in. */
  anonymous: MiddlewareHandler<Guarded>;
}

function tooMany(waitMs: number): Response {
  const seconds = Math.ceil(waitMs / 1000);
  const response = refusal("too_many", `Too many sign-ins from this address have failed. Try again in ${seconds} s.`);
  response.headers.set("retry-after", String(seconds));
  return response;
}

/** Some proxies write `192.0.2.1:4711` or `[2001:db8::1]:4711`, with another port for each connection. */
function withoutPort(address: string): string {
  return address.replace(/^(?:\[(.*)\]|([\d.]+))(?::\d+)?$/, "$1$2");
}

export function createAuthentication(store: Store, trustProxy = false): Authentication {
  const failures = new FailedSignIns();
  const addressOf = ({ req, env }: Context<Guarded>): string =>
    (trustProxy && withoutPort(req.header("x-forwarded-for")?.split(",").at(-1)!.trim() ?? "")) ||
    (env.incoming.socket.remoteAddress ?? "");

  return {
    async byToken(context, next) {
      const token = /^Bearer +(.+)$/i.exec(context.req.header("authorization") ?? "")?.[1];
      if (token === undefined)
        return refusal(
          "unauthorized",
          "Send `Authorization: Bearer <token>`. `taskflow tokens create NAME` makes one.",
        );
      const caller = await findCaller(store, token);
      const wait = failures.wait(addressOf(context));
      // Random tokens pass even so: one stranger must not lock out a team that shares an address.
      const mayBeGuess = !caller || (caller.name === ENVIRONMENT_TOKEN && token.length < UNGUESSABLE_LENGTH);
      if (mayBeGuess && wait > 0) return tooMany(wait);
      if (!caller) {
        failures.add(addressOf(context), token);
        const fix = "Sign in again, or make one with `taskflow tokens create NAME`.";
        return refusal("unauthorized", `The token is wrong, has expired or was revoked. ${fix}`);
      }
      context.set("caller", caller);
      context.set("token", token);
      context.header("cache-control", "no-store");
      return next();
    },
    async anonymous(context, next) {
      const wait = context.req.method === "POST" ? failures.wait(addressOf(context)) : 0;
      if (wait > 0) return tooMany(wait);
      context.set("caller", { name: "", grants: [] });
      context.header("cache-control", "no-store");
      await next();
      if (context.res.status === 403) failures.add(addressOf(context), context.var.body);
      return undefined;
    },
  };
}
