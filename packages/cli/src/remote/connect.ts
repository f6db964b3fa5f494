import { findProject } from "@taskflow/runtime/api";
import { connectionFailure, type ErrorKind, TaskflowError } from "@taskflow/sdk/errors";
import { createTransport, TaskflowApiError } from "@taskflow/server/client/transport";
import type { Api } from "../api.js";
import { readLogins } from "./logins.js";

const KINDS: Record<number, ErrorKind> = {
  400: "invalid",
  403: "forbidden",
  404: "not_found",
  409: "conflict",
  413: "invalid",
};

/** A project's `.env` comes last, as it often holds the token of a server on this machine. */
function tokenFor(url: string): string {
  const token = process.env.TASKFLOW_TOKEN || readLogins().tokens[url] || (findProject(), process.env.TASKFLOW_TOKEN);
  if (token) return token;
  throw new TaskflowError(
    "invalid",
    `You are not signed in to ${url}. Use \`taskflow login ${url}\`, or set TASKFLOW_TOKEN.`,
  );
}

/** A login is no help while `TASKFLOW_TOKEN` wins over it. */
function refusal(url: string, token: string): string {
  const cause = "it is wrong, has expired or was revoked";
  return token === process.env.TASKFLOW_TOKEN
    ? `${url} refuses the token in TASKFLOW_TOKEN: ${cause}. Replace it, or unset it to use a login.`
    : `${url} refuses the token: ${cause}. Get one at ${url}/command-line or from an admin, and give it to \`taskflow login ${url}\`.`;
}

function explain(error: unknown, url: string, token: string): unknown {
  if (error instanceof TaskflowApiError) {
    const message = error.status === 401 ? refusal(url, token) : error.message;
    return new TaskflowError(KINDS[error.status] ?? "failed", message, error.issues);
  }
  if (!(error instanceof TypeError && error.cause)) return error;
  return new TaskflowError("failed", `Cannot reach the server at ${url}: ${connectionFailure(error.cause)}.`);
}

/** The API of the server at `url`. Its refusals become the errors that a local command would throw. */
export function connect(url: string, token: string = tokenFor(url)): Api {
  if (!/^[ -~]+$/.test(token))
    throw new TaskflowError("invalid", "That is no token: it is empty, or has characters outside ASCII.");
  const transport = createTransport(url, token);
  return {
    url,
    call: (name, input) =>
      transport.call(name, input).catch((error: unknown) => {
        throw explain(error, url, token);
      }),
  };
}
