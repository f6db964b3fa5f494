/** What an HTTP connection means: a plain URL, or the form in which Airflow writes one. */
import { readFileSync } from "node:fs";
import type { Route } from "@taskflow/sdk/http/send";
import { isIPv6 } from "node:net";
import type { Connection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import { valueText } from "../fragment.js";

/** How requests are sent, as far as a connection says. */
export interface Settings extends Route {
  /** In milliseconds. */
  timeout?: number;
  /** `"none"` gives a redirect back as the answer. */
  redirects?: number | "none";
  allowsAnyStatus?: boolean;
}

/** Where requests start from. */
export interface Endpoint {
  /** Null if it is no URL. */
  url: URL | null;
  headers: Record<string, string>;
  settings: Settings;
}

/** Extras that are headers in any connection. */
const HEADER_EXTRA = /^header\.|^(?=authorization$)/i;
/** Extras that are headers too if the URL has no path, since Airflow could have written such a URL. */
const LOOKS_LIKE_HEADER = /^([xX]-|[A-Z]\w*-[A-Z]|(Accept|Cookie)$)/;

const isOff = (value: unknown): boolean => /^(false|0)$/i.test(String(value));
const fromJson = (value: unknown): unknown =>
  typeof value === "string" && /^[[{]/.test(value) ? JSON.parse(value) : value;

function amount(value: unknown): number {
  // Python takes a pair of timeouts, to connect and to read.
  const total = [fromJson(value)].flat().reduce((sum: number, each) => sum + Number(each), 0);
  if (total >= 0) return total;
  throw new Error("it must be a number");
}

function verify(value: unknown, { tls }: Settings): Settings {
  if (isOff(value)) return { tls: { ...tls, rejectUnauthorized: false } };
  return /^(true|1)$/i.test(String(value)) ? {} : { tls: { ...tls, ca: readFileSync(String(value)) } };
}

function proxies(given: unknown): Settings {
  const value = fromJson(given) as string | Record<string, string>;
  const { all = "", http = all, https = all } = typeof value === "string" ? { all: value } : value;
  return { proxies: { ...(http && { http }), ...(https && { https }) } };
}

/** The extras that Airflow's `HttpHook` takes as options, and not as headers. */
const OPTIONS = new Map<string, (value: unknown, settings: Settings) => Settings>(
  Object.entries({
    verify,
    verify_ssl: verify,
    cert(value: unknown, { tls }: Settings): Settings {
      const [cert = "", key = cert] = [fromJson(value)].flat().map(String);
      return { tls: { ...tls, cert: readFileSync(cert), key: readFileSync(key) } };
    },
    proxies,
    proxy: proxies,
    trust_env: (value: unknown): Settings => ({ ignoresEnvironment: isOff(value) }),
    timeout: (value: unknown): Settings => ({ timeout: amount(value) * 1000 }),
    allow_redirects: (value: unknown): Settings => (isOff(value) ? { redirects: "none" } : {}),
    max_redirects: (value: unknown, { redirects }: Settings): Settings => ({ redirects: redirects ?? amount(value) }),
    check_response: (value: unknown): Settings => ({ allowsAnyStatus: isOff(value) }),
    stream: (): Settings => ({}),
  }),
);

/** In Airflow's form the path or the host gives the protocol, and every extra is a header or an option. */
function fromAirflow({ id, host, port, login, password, extra }: Connection, protocol: string): Endpoint {
  const url = URL.parse(host.includes("://") ? host : `${protocol}://${isIPv6(host) ? `[${host}]` : host}`);
  if (url && port) url.port = String(port);
  if (url && (login || password)) {
    Object.assign(url, { username: encodeURIComponent(login ?? ""), password: encodeURIComponent(password ?? "") });
  }
  const endpoint: Endpoint = { url, headers: {}, settings: {} };
  const take = (name: string, value: unknown): void => {
    try {
      const option = OPTIONS.get(name);
      if (name === "__extra__") for (const pair of Object.entries(fromJson(value) as object)) take(...pair);
      else if (value === null) return;
      else if (option) Object.assign(endpoint.settings, option(value, endpoint.settings));
      else endpoint.headers[name.replace(HEADER_EXTRA, "").toLowerCase()] = valueText(value);
    } catch (error) {
      if (error instanceof TaskflowError) throw error;
      // The message of a SyntaxError quotes the text, which may hold a key.
      const reason = error instanceof SyntaxError ? "it is not valid JSON" : (error as Error).message;
      throw new TaskflowError("invalid", `Connection "${id}" has an extra "${name}" that cannot be used: ${reason}.`);
    }
  };
  for (const pair of Object.entries(extra)) take(...pair);
  return endpoint;
}

export function endpointOf(connection: Connection): Endpoint {
  const { type, host, database, extra } = connection;
  if (!/^https?$/.test(type)) return { url: null, headers: {}, settings: {} };
  if (/^https?$/i.test(database) || host.includes("/") || "__extra__" in extra) {
    return fromAirflow(connection, database.toLowerCase() === "https" ? "https" : type);
  }
  const url = URL.parse(connection.url);
  const headers: Record<string, string> = {};
  const inQuery = (pair: string): boolean => {
    const [name = "", value = ""] = [...new URLSearchParams(pair)][0] ?? [];
    const isHeader = HEADER_EXTRA.test(name) || (database === "" && LOOKS_LIKE_HEADER.test(name));
    if (isHeader) headers[name.replace(HEADER_EXTRA, "").toLowerCase()] = value;
    return !isHeader;
  };
  if (url) url.search = url.search.slice(1).split("&").filter(inQuery).join("&");
  return { url, headers, settings: {} };
}
