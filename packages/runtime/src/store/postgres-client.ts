/** One connection to PostgreSQL. It sends no setting at the start, since a pooler would refuse that. */
import { existsSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import path from "node:path";
import type { ConnectionOptions } from "node:tls";
import { TaskflowError } from "@taskflow/sdk/errors";
import pg from "pg";

const CONNECT_TIMEOUT = 10_000;
/** Whether each `sslmode` uses TLS, in the order in which libpq tries. */
const SSL_MODES: Record<string, boolean[]> = {
  disable: [false],
  allow: [false, true],
  prefer: [true, false],
  require: [true],
  "verify-ca": [true],
  "verify-full": [true],
};
const SSL_PARAMETERS = ["ssl", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword"];
/** PostgreSQL's code for a connection that `pg_hba.conf` has no line for. */
const NOT_ALLOWED = "28000";

export const types: pg.CustomTypesConfig = {
  getTypeParser: (oid, format) =>
    oid === pg.types.builtins.INT8 || oid === pg.types.builtins.NUMERIC ? Number : pg.types.getTypeParser(oid, format),
};

/** The values of pg's `ssl` to try in turn. pg reads the parameters otherwise than libpq does. */
function tlsChoices(query: URLSearchParams): (ConnectionOptions | false)[] {
  const setting = (name: string): string | undefined =>
    query.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;
  const file = (name: string, usual: string): Buffer | undefined => {
    const usualFile = path.join(homedir(), ".postgresql", usual);
    const chosen = setting(name) ?? (existsSync(usualFile) ? usualFile : undefined);
    return chosen === undefined ? undefined : readFileSync(chosen);
  };
  const trustsSystem = setting("sslrootcert") === "system";
  const unstated = trustsSystem || /^(true|1)$/.test(query.get("ssl") ?? "") ? "verify-full" : "prefer";
  // `ssl=true` and `no-verify` are pg's own.
  const mode = setting("sslmode")?.replace("no-verify", "require") ?? unstated;
  if (!Object.hasOwn(SSL_MODES, mode))
    throw new TaskflowError("invalid", `"${mode}" is no sslmode. Use one of ${Object.keys(SSL_MODES).join(", ")}.`);
  if (mode === "disable") return [false];
  const ca = trustsSystem ? undefined : file("sslrootcert", "root.crt");
  if (mode === "verify-ca" && !ca)
    throw new TaskflowError(
      "invalid",
      "sslmode=verify-ca needs the authority's certificate. Add sslrootcert=FILE to the URL.",
    );
  const tls: ConnectionOptions = {
    ca,
    cert: file("sslcert", "postgresql.crt"),
    key: file("sslkey", "postgresql.key"),
    passphrase: query.get("sslpassword") ?? undefined,
    rejectUnauthorized: mode === "verify-full" || ca !== undefined,
    ...(mode !== "verify-full" && { checkServerIdentity: () => undefined }),
  };
  return SSL_MODES[mode]!.map((isEncrypted) => isEncrypted && tls);
}

/** Whether the server was reached, and refused the connection for being encrypted, or for not being. */
function isAboutTls(error: unknown): boolean {
  const { code, message } = error as { code?: string; message: string };
  return code === NOT_ALLOWED || /SSL|TLS|CERT|SIGNATURE/i.test(`${code} ${message}`);
}

/** Connects. A lost connection fails the query that uses it, and then the client emits `end`. */
export async function connectClient(url: string): Promise<pg.Client> {
  const [address] = url.split("?", 1) as [string];
  const query = new URLSearchParams(url.slice(address.length));
  const choices = tlsChoices(query);
  for (const name of SSL_PARAMETERS) query.delete(name);
  let failure: Error | undefined;
  for (const ssl of choices) {
    const client = new pg.Client({
      connectionString: `${address}?${query.toString()}`,
      application_name: "taskflow",
      connectionTimeoutMillis: CONNECT_TIMEOUT,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      pipeline: true,
      ssl,
      types,
    });
    // Without this, Node checks the certificate of an IP address against "localhost".
    if (ssl) ssl.host = client.host;
    try {
      await client.on("error", () => {}).connect();
      socketOf(client).on("timeout", () => socketOf(client).destroy(timedOut()));
      return client;
    } catch (error) {
      socketOf(client).destroy();
      if (!isAboutTls(error)) throw error;
      const refusal = error as Error;
      // The second try alone would hide, say, a certificate that is not trusted behind "no encryption".
      if (failure && failure.message !== refusal.message)
        refusal.message = `${failure.message} (${ssl ? "without" : "with"} TLS), and then ${refusal.message}`;
      failure = refusal;
    }
  }
  throw failure!;
}

export function socketOf(client: pg.Client): Socket {
  return client.connection.stream as Socket;
}

export function timedOut(): Error {
  return Object.assign(new Error("PostgreSQL did not answer in time"), { code: "ETIMEDOUT" });
}

/** Does `work`, and closes the connection if no byte passes either way for `timeout` milliseconds. */
export async function withTimeout<T>(client: pg.Client, timeout: number, work: () => Promise<T>): Promise<T> {
  const socket = socketOf(client);
  const outer = socket.timeout ?? 0;
  socket.setTimeout(timeout);
  try {
    return await work();
  } finally {
    socket.setTimeout(outer);
  }
}

/** Closes the connection, even if it has gone silent. */
export function disconnect(client: pg.Client): Promise<void> {
  return withTimeout(client, 1000, () => client.end());
}

export const BACKEND_PID = "SELECT pg_backend_pid() AS pid";

/** The id of the server process that answers this client's next query. */
export async function backendPid(client: pg.Client): Promise<number> {
  return (await withTimeout(client, CONNECT_TIMEOUT, () => client.query<{ pid: number }>(BACKEND_PID))).rows[0]!.pid;
}

/** Whether the client talks to a pooler, which announces a process id of its own making. */
export async function isPooled(client: pg.Client): Promise<boolean> {
  return (await backendPid(client)) !== (client as unknown as { processID: number }).processID;
}
