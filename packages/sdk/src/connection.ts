import { TaskflowError } from "./errors.js";
import { findScope } from "./scope.js";
import { connectionOverride, decodeUrlPart, overrideName } from "./secret-rules.js";
import { isAmbiguous } from "./url-parts.js";

/** A connection's URL and its decoded parts. */
export interface Connection {
  id: string;
  /** The whole URL, secrets included. */
  url: string;
  /** The URL's scheme, such as `postgres` or `https`. */
  type: string;
  /** Empty if the URL has none. Several hosts stay one text, with their ports. Airflow's may start with a protocol. */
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

/** The error does not repeat the URL, as it may hold a password. */
function badUrl(id: string): TaskflowError {
  const message = `is not a URL such as postgres://user:password@host:5432/database. In a password, write # as %23, / as %2F, ? as %3F and \\ as %5C. After the host, write @ as %40.`;
  return new TaskflowError("invalid", `Connection "${id}" ${message}`, [{ field: "url", message: `This ${message}` }]);
}

/** Throws unless the URL can be stored: it is well-formed, and there is no doubt where its password ends. */
export function checkConnection(id: string, url: string): void {
  parseConnection(id, url);
  if (isAmbiguous(url)) throw badUrl(id);
}

const AUTHORITY = /^([a-z][a-z\d+.-]*):\/\/(https?:\/\/)?([^/?#\\]*@)?([^/?#\\]*)(.*)$/is;
const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[\w.%~-]*)(?::(\d{1,5}))?$/i;

/** Airflow and database drivers also take a URL with no host, several hosts, or a host that starts with a protocol. */
function parseUnusualHost(id: string, url: string): Connection {
  const [, scheme, protocol = "", credentials = "", hosts = "", rest = ""] = AUTHORITY.exec(url) ?? [];
  const isValid = scheme && hosts.split(",").every((each) => HOST_AND_PORT.test(each)) && !isAmbiguous(url);
  const plain = `${scheme}://${credentials}host${rest}`;
  if (!isValid || !URL.canParse(plain)) throw badUrl(id);
  const [, host = hosts, port] = HOST_AND_PORT.exec(hosts) ?? [];
  if (Number(port) > 65_535) throw badUrl(id);
  return { ...parseConnection(id, plain), url, host: protocol + plainHost(host), ...(port && { port: Number(port) }) };
}

const plainHost = (host: string): string => decodeUrlPart(host).replace(/^\[([^,]*)\]$/, "$1");

/** Splits a connection's URL. */
export function parseConnection(id: string, url: string): Connection {
  const parsed = URL.parse(url);
  if (!parsed || AUTHORITY.exec(url)?.[2]) return parseUnusualHost(id, url);
  if (!/^(sqlite:|duckdb:|[^:]+:\/\/)/i.test(url)) throw badUrl(id);
  // A "#", "/" or "?" in a password ends the host early, and the rest would be sent to the wrong place. A host such as
  // "db.example.com" is hardly the piece of a password, so a URL with one is taken at its word.
  if (isAmbiguous(url) && !/\.\w+$|^localhost$|^\[/.test(parsed.hostname)) throw badUrl(id);
  return {
    id,
    url,
    type: parsed.protocol.slice(0, -1),
    host: plainHost(parsed.hostname),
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
