import { readFileSync } from "node:fs";
import type { Connection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson } from "@taskflow/sdk/exact-json";
import { parseTimestamp } from "@taskflow/sdk/timestamp";
import type { ConnectionOptions, SslOptions, TypeCast } from "mysql2";
import { exactInteger } from "../session.js";

const SSL_MODES = ["DISABLED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"];

/** TLS, from the extras that Airflow reads: `ssl_mode`, and `ssl` as JSON with the paths `ca`, `cert` and `key`. */
function tlsOf({ id, extra }: Connection): SslOptions | undefined {
  const stray = Object.keys(extra).find((name) => /^(ssl|tls)/i.test(name) && name !== "ssl" && name !== "ssl_mode");
  const mode = extra.ssl_mode?.toUpperCase() ?? (extra.ssl ? "VERIFY_IDENTITY" : "DISABLED");
  if (stray || !SSL_MODES.includes(mode) || (extra.ssl && !extra.ssl.startsWith("{"))) {
    throw new TaskflowError(
      "invalid",
      `Connection "${id}" sets TLS in a way that is not known. Set ssl_mode to one of ${SSL_MODES.join(", ")}, and name files as in ssl={"ca":"ca.pem"}.`,
    );
  }
  if (mode === "DISABLED") return undefined;
  const paths = JSON.parse(extra.ssl ?? "{}") as Record<string, string>;
  const files = ["ca", "cert", "key"].flatMap((name) => (paths[name] ? [[name, readFileSync(paths[name])]] : []));
  return {
    ...(Object.fromEntries(files) as SslOptions),
    rejectUnauthorized: mode !== "REQUIRED",
    verifyIdentity: mode === "VERIFY_IDENTITY",
  };
}

/** A zero date, such as `0000-00-00`, is null, as in Python. */
const timestamp = (text: string): Date | null => (/-00/.test(text) ? null : parseTimestamp(text));

const typeCast: TypeCast = (field, next) => {
  const read = (parse: (text: string) => unknown): unknown => {
    const text = field.string("utf8");
    return text === null ? null : parse(text);
  };
  if (field.type === "JSON" || field.extendedFormat === "json") return read(parseExactJson);
  if (field.type === "LONGLONG") return read((text) => exactInteger(BigInt(text)));
  if (field.type === "TIMESTAMP") return read((text) => timestamp(`${text}Z`));
  return field.type === "DATETIME" ? read(timestamp) : next();
};

/** The driver's options for a connection. */
export function optionsOf(connection: Connection): ConnectionOptions {
  const { host, port, login, password, database, extra } = connection;
  const ssl = tlsOf(connection);
  return {
    ...(extra.unix_socket ? { socketPath: extra.unix_socket } : { host: host || "localhost", port: port ?? 3306 }),
    ...(login && { user: login }),
    ...(password && { password }),
    ...(database && { database }),
    ...(ssl && { ssl }),
    charset: "utf8mb4",
    dateStrings: true,
    typeCast,
  };
}
