/** A connection as Airflow's fields, and as a URL. */
import { isDeepStrictEqual } from "node:util";
import { parseConnection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson, stringifyExactJson } from "@taskflow/sdk/exact-json";
import { isPlainObject } from "@taskflow/sdk/graph/values";
import { suggest } from "@taskflow/sdk/suggest";

const FIELDS = [
  "conn_id",
  "conn_type",
  "description",
  "host",
  "login",
  "password",
  "schema",
  "port",
  "extra",
  "extra_dejson",
  "uri",
];
/** These keep a file's path in `host`. */
const FILE_TYPES = new Set(["sqlite", "duckdb"]);
const DATABASE = /^(postgres|postgresql|mysql|mariadb|sqlite|duckdb)$/;
const HTTP = /^https?$/;

type Fields = Record<string, unknown>;

/** No message repeats a value, which may be a secret. */
function invalid(id: string, problem: string): TaskflowError {
  return new TaskflowError("invalid", `Connection "${id}" ${problem}.`);
}

function parseObject(id: string, json: unknown, problem: string): Fields {
  try {
    const parsed = typeof json === "string" ? parseExactJson(json) : json;
    if (isPlainObject(parsed)) return parsed;
  } catch {
    // Refused below.
  }
  throw invalid(id, problem);
}

/**
 * As Airflow writes it: a query if every value is text, and otherwise JSON in `__extra__`. An HTTP connection's extras
 * are headers only in `__extra__`, and a database's driver reads only a query.
 */
function queryOf(type: string, extra: Fields): string {
  const entries = Object.entries(extra);
  if (entries.length === 0) return "";
  const isFlat = DATABASE.test(type) || (!HTTP.test(type) && entries.every(([, value]) => typeof value === "string"));
  const pairs = (isFlat ? entries.filter(([, value]) => value !== null) : [["__extra__", extra] as const]).map(
    ([name, value]) => [name, typeof value === "string" ? value : stringifyExactJson(value)].map(encodeURIComponent),
  );
  return `?${pairs.map((pair) => pair.join("=")).join("&")}`;
}

/** The URL that means what Airflow's fields do. */
export function urlOfFields(id: string, fields: Fields): string {
  const unknown = Object.keys(fields).find((name) => !FIELDS.includes(name));
  if (unknown !== undefined)
    throw invalid(id, `has the unknown field "${unknown}". ${suggest(unknown, FIELDS)}`.replace(/[.\s]*$/, ""));
  const text = (name: string): string => {
    const value = fields[name] ?? "";
    if (typeof value === "string" || (name === "port" && typeof value === "number")) return String(value);
    throw invalid(id, `needs text as its ${name}. Put it in quotes`);
  };
  const extra = parseObject(id, fields.extra || fields.extra_dejson || {}, "has an extra that is no JSON object");
  if (text("uri")) {
    if (Object.keys(extra).length === 0) return text("uri");
    return text("uri").split("?")[0] + queryOf(text("uri").split(":")[0]!, extra);
  }
  const type = text("conn_type").toLowerCase().replaceAll("_", "-");
  if (type === "") throw invalid(id, "needs a conn_type or a uri");
  const query = queryOf(type, extra);
  if (FILE_TYPES.has(type)) {
    const file = text("host").replaceAll(/[%?#]/g, encodeURIComponent);
    return `${type}:${file.startsWith("/") ? "//" : ""}${file}${query}`;
  }
  const [, protocol = "", host] = /^(https?:\/\/)?(.*)$/s.exec(text("host"))!;
  const [login, password, schema] = ["login", "password", "schema"].map((name) => encodeURIComponent(text(name)));
  const credentials = login || password ? `${login}${password && `:${password}`}@` : "";
  const isIpv6 = /^[\da-f]*:[\da-f]*:[\da-f:.]*$/i.test(host!);
  const address =
    (isIpv6 ? `[${host}]` : host!.includes(",") ? host! : encodeURIComponent(host!)) +
    (text("port") && `:${text("port")}`);
  return `${type}://${protocol}${credentials}${address}${schema && `/${schema}`}${query}`;
}

/** The URL of a connection that is written as one, or as Airflow's JSON. */
export function urlOfText(id: string, text: string): string {
  const trimmed = text.trim();
  return trimmed.startsWith("{") ? urlOfFields(id, parseObject(id, trimmed, "is not valid JSON")) : trimmed;
}

/** Airflow's fields for a URL. One that they cannot express exactly is given as `uri`. */
export function fieldsOfUrl(id: string, url: string): Fields {
  const { url: _, ...parts } = parseConnection(id, url);
  const { type, host, port = null, login = null, password = null, database, extra } = parts;
  const isFile = FILE_TYPES.has(type);
  const fields = {
    conn_type: type.replaceAll("-", "_"),
    login,
    password,
    host: isFile ? (/^\w+:\//.test(url) ? "/" : "") + database : host || null,
    port,
    schema: (!isFile && database) || null,
    extra: extra.__extra__ ?? (Object.keys(extra).length > 0 ? JSON.stringify(extra) : null),
  };
  // Airflow reads an HTTP connection's schema as its protocol, and not as a path.
  if (HTTP.test(type) && !/^(https?)?$/.test(database)) return { uri: url };
  try {
    const back = parseConnection(id, urlOfFields(id, fields));
    if (isDeepStrictEqual(back, { ...parts, url: back.url })) return fields;
  } catch {
    // Its `__extra__` is no JSON object.
  }
  return { uri: url };
}
