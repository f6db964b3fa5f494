import { TaskflowError } from "./errors.js";
import { findScope } from "./scope.js";
import { connectionOverride, decodeUrlPart, overrideName } from "./secret-rules.js";

/** A connection's URL and its decoded parts. */
export interface Connection {
  id: string;
  /** The whole URL, secrets included. */
  url: string;
  /** The URL's scheme, such as `postgres` or `https`. */
  type: string;
  /** Empty if the URL has none. */
  host: string;
  /** This and the credentials are absent if the URL has none. */
  port?: number;
  login?: string;
  password?: string;
  /** The path, without its first slash. */
  database: string;
  /** The URL's query. */
  extra: Record<string, string>;
}

/** Splits a connection's URL. The error for a bad one does not repeat it, as it may hold a password. */
export function parseConnection(id: string, url: string): Connection {
  const parsed = URL.parse(url);
  // A "#", "/" or "?" in a password ends the host early, which would send or show the rest in the wrong place.
  const cutShort = parsed && !parsed.username && !parsed.password && /^[^/]*\/\/[^/?#]*:\d*[/?#][^=]*[^/]@/.test(url);
  if (!parsed || cutShort || !/^(sqlite:|[^:]+:\/\/)/i.test(url)) {
    throw new TaskflowError(
      "invalid",
      `Connection "${id}" is not a URL such as postgres://user:password@host:5432/database. In a password, write # as %23, / as %2F and ? as %3F.`,
    );
  }
  return {
    id,
    url,
    type: parsed.protocol.slice(0, -1),
    host: decodeUrlPart(parsed.hostname).replace(/^\[(.*)\]$/, "$1"),
    ...(parsed.port && { port: Number(parsed.port) }),
    ...(parsed.username && { login: decodeUrlPart(parsed.username) }),
    ...(parsed.password && { password: decodeUrlPart(parsed.password) }),
    database: decodeUrlPart(parsed.pathname.replace(/^\//, "")),
    extra: Object.fromEntries(parsed.searchParams),
  };
}

/**
 * Reads a connection, from `TASKFLOW_CONN_<ID>` or else the store, and masks its secrets from here on.
 * Outside a task, as in a unit test, only the environment is read.
 */
export async function connection(id: string): Promise<Connection> {
  const scope = findScope();
  const url = scope ? await scope.getConnection(id) : connectionOverride(id);
  if (url !== undefined) return parseConnection(id, url);
  const override = overrideName("CONN", id);
  const fix = scope
    ? `Set it with \`taskflow connections set ${id} URL\` or ${override}.`
    : `Outside a task only the environment is read: set ${override}.`;
  throw new TaskflowError("not_found", `Connection "${id}" is not set. ${fix}`);
}
