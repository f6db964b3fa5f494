import { connection, parseConnection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import { findScope } from "@taskflow/sdk/scope";
import type { SMTPTransportOptions } from "nodemailer";

/** In milliseconds. */
const TIMEOUTS = { connectionTimeout: 20_000, greetingTimeout: 20_000, socketTimeout: 60_000 };
const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|::1)$/;

/** The mail server to use, and the sender of mail that names none. */
export async function findServer(id: string | undefined): Promise<{ transport: SMTPTransportOptions; from: string }> {
  const scope = findScope();
  const smtp = (await scope?.config())?.smtp;
  const config = typeof smtp === "string" ? { url: smtp } : (smtp ?? {});
  const url = id === undefined ? process.env.TASKFLOW_SMTP_URL || config.url : (await connection(id)).url;
  const address = url ? parseConnection(id ?? "smtp", url) : undefined;
  if (address ? !/^smtps?$/.test(address.type) || !address.host : !config.host) {
    throw new TaskflowError(
      "invalid",
      "No mail server is set. Set TASKFLOW_SMTP_URL to a URL such as smtps://user:password@mail.example.com:465, or `smtp` in taskflow.config.ts.",
    );
  }
  const host = address?.host ?? (config.host as string);
  // The config's login is for the config's server, and not for one that the environment or a connection names.
  const own = !address || url === config.url || host === config.host ? config : {};
  const [user, pass] = [address?.login ?? own.user, address?.password ?? own.password];
  const port = address ? address.port : config.port;
  const secure = address?.type === "smtps" || (own.secure ?? port === 465);
  if (pass) scope?.addSecret(pass);

  const extra = address?.extra ?? {};
  const ignoreTLS = extra.ignoreTLS === "true";
  // A relay on this machine would get the mail in the clear if it offered no TLS, so its certificate proves nothing.
  const isLocalRelay = LOOPBACK.test(host) && !secure && !user && !config.ca && extra.requireTLS !== "true";
  const transport: SMTPTransportOptions = {
    ...TIMEOUTS,
    host,
    port: port ?? (secure ? 465 : 587),
    secure,
    ignoreTLS,
    // A password never crosses a network in the clear, unless the URL says so.
    requireTLS: extra.requireTLS ? extra.requireTLS === "true" : Boolean(user) && !ignoreTLS && !LOOPBACK.test(host),
    tls: {
      ...(config.ca && { ca: config.ca }),
      ...((isLocalRelay || extra["tls.rejectUnauthorized"] === "false") && { rejectUnauthorized: false }),
    },
    ...(user && { auth: { user, pass: pass ?? "" } }),
  };
  return { transport, from: extra.from ?? config.from ?? (user?.includes("@") ? user : "taskflow@localhost") };
}
