import { type Connection, connection, parseConnection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import { findScope } from "@taskflow/sdk/scope";
import type { SMTPTransportOptions } from "nodemailer";

/** In milliseconds. */
const TIMEOUTS = { connectionTimeout: 20_000, greetingTimeout: 20_000, socketTimeout: 60_000 };
const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|::1)$/;

const EXAMPLE = "smtps://user:password@mail.example.com:465";

/** The URL is that of the connection `id`, or without one that of the environment or the config. */
function parseServer(id: string | undefined, url: string): Connection {
  try {
    const address = parseConnection(id ?? "smtp", url);
    if (/^smtps?$/.test(address.type) && address.host) return address;
  } catch {
    // Its error speaks of a connection to a database.
  }
  const own = process.env.TASKFLOW_SMTP_URL ? "TASKFLOW_SMTP_URL" : "`smtp` in the config";
  const fix = "In a password, write # as %23, / as %2F, ? as %3F and @ as %40.";
  throw new TaskflowError(
    "invalid",
    `${id === undefined ? own : `Connection "${id}"`} is not a URL such as ${EXAMPLE}. ${fix}`,
  );
}

/** A flag of the URL. One that was misread could send a password in the clear, so case is ignored and doubt refused. */
function flag(extra: Connection["extra"], name: string): boolean | undefined {
  const text = Object.entries(extra).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
  if (text === undefined) return undefined;
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  throw new TaskflowError("invalid", `In the mail server's URL, ${name} must be true or false.`);
}

/** The mail server to use, and the sender of mail that names none. */
export async function findServer(id: string | undefined): Promise<{ transport: SMTPTransportOptions; from: string }> {
  const scope = findScope();
  const smtp = (await scope?.config())?.smtp;
  const config = typeof smtp === "string" ? { url: smtp } : (smtp ?? {});
  const url = id === undefined ? process.env.TASKFLOW_SMTP_URL || config.url : (await connection(id)).url;
  const address = url ? parseServer(id, url) : undefined;
  if (!address && !config.host) {
    const fix = `Set TASKFLOW_SMTP_URL to a URL such as ${EXAMPLE}, or \`smtp\` in taskflow.config.ts.`;
    throw new TaskflowError("invalid", `No mail server is set. ${fix}`);
  }
  const host = address?.host ?? (config.host as string);
  // The config's login is for the config's server, and not for one that the environment or a connection names.
  const own = !address || url === config.url || host === config.host ? config : {};
  const [user, pass] = [address?.login ?? own.user, address?.password ?? own.password];
  const port = address ? address.port : config.port;
  const secure = address?.type === "smtps" || (own.secure ?? port === 465);
  if (pass) scope?.addSecret(pass);

  const extra = address?.extra ?? {};
  const ignoreTLS = flag(extra, "ignoreTLS") ?? false;
  const requireTLS = flag(extra, "requireTLS");
  // A relay on this machine would get the mail in the clear if it offered no TLS, so its certificate proves nothing.
  const isLocalRelay = LOOPBACK.test(host) && !secure && !user && !config.ca && !requireTLS;
  const transport: SMTPTransportOptions = {
    ...TIMEOUTS,
    host,
    port: port ?? (secure ? 465 : 587),
    secure,
    ignoreTLS,
    // A password never crosses a network in the clear, unless the URL says so.
    requireTLS: requireTLS ?? (Boolean(user) && !ignoreTLS && !LOOPBACK.test(host)),
    tls: {
      ...(config.ca && { ca: config.ca }),
      ...((isLocalRelay || extra["tls.rejectUnauthorized"] === "false") && { rejectUnauthorized: false }),
    },
    ...(user && { auth: { user, pass: pass ?? "" } }),
  };
  return { transport, from: extra.from ?? config.from ?? (user?.includes("@") ? user : "taskflow@localhost") };
}
