/** What a request must pass before it reaches an operation. */
import type { HttpBindings } from "@hono/node-server";
import type { MiddlewareHandler } from "hono";
import { secureHeaders } from "hono/secure-headers";
import type { Caller } from "../access/callers.js";
import type { Route } from "../api/route.js";
import { refusal } from "./errors.js";

/** What the guards leave on a request. */
export interface Guarded {
  Bindings: HttpBindings;
  Variables: { caller: Caller; token: string; body: string };
}

const MIB = 1024 * 1024;
const MOST_BODY_BYTES = 4 * MIB;
/** For a build, or as large a file of Variables as the command line reads, with the JSON around it. */
const MOST_UPLOADED_BYTES = 128 * MIB;
const MOST_ANONYMOUS_BYTES = MIB / 16;
const MOST_DROPPED_BYTES = 256 * MIB;

/** The web app loads nothing from elsewhere, runs no inline code, and cannot be framed. */
export const pageHeaders: MiddlewareHandler = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'self'"],
    imgSrc: ["'self'", "data:"],
    objectSrc: ["'none'"],
    baseUri: ["'self'"],
    formAction: ["'self'"],
    frameAncestors: ["'none'"],
  },
  xFrameOptions: "DENY",
  // Whether the host is only ever reached over TLS is for the proxy in front to say.
  strictTransportSecurity: false,
});

/**
 * Refuses what a page on another origin sends. Over plain HTTP a browser sends no `Sec-Fetch-Site`, and a proxy may
 * rewrite `Host`, so the origin of the server's public `address` passes too.
 */
export const ownPagesOnly =
  (address: () => string): MiddlewareHandler =>
  async ({ req }, next) => {
    const site = req.header("sec-fetch-site");
    const origin = req.header("origin");
    const allowed = site
      ? site === "same-origin" || site === "none"
      : origin === undefined ||
        origin.replace(/^https?:\/\//, "") === req.header("host") ||
        origin === new URL(address()).origin;
    return allowed ? next() : refusal("forbidden", "The API does not answer pages on other origins.");
  };

/** Reads a request's body, or refuses it. The rest of one that is too long is dropped, so that its sender hears why. */
export const readBody =
  ({ largeBody, permission }: Route): MiddlewareHandler<Guarded> =>
  async (context, next) => {
    const most = largeBody ? MOST_UPLOADED_BYTES : permission === "anyone" ? MOST_ANONYMOUS_BYTES : MOST_BODY_BYTES;
    const chunks: Buffer[] = [];
    let size = Number(context.req.header("content-length") ?? 0);
    if (size <= most) {
      size = 0;
      for await (const chunk of context.env.incoming as AsyncIterable<Buffer>) {
        size += chunk.length;
        if (size <= most) chunks.push(chunk);
        else if (size > MOST_DROPPED_BYTES) break;
      }
    }
    if (size > most) {
      return refusal("too_large", `A body may have up to ${most / MIB} MiB. Pass a path in place of the data.`);
    }
    context.set("body", new TextDecoder().decode(Buffer.concat(chunks)));
    return next();
  };
