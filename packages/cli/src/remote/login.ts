import { createInterface } from "node:readline";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { describeGrants } from "@taskflow/sdk/roles";
import type { JsonOption } from "../arguments.js";
import { note, report } from "../output.js";
import { connect } from "./connect.js";
import { readLogins, saveLogins } from "./logins.js";

/** The first line of standard input that is not blank. With no output stream, a terminal does not show what is pasted. */
async function readToken(url: string): Promise<string> {
  const terminal = process.stdin.isTTY;
  if (terminal) note(`Open ${url}/command-line, and paste the token that it shows. What you paste stays hidden.`);
  const lines = createInterface({ input: process.stdin, terminal });
  try {
    for await (const line of lines) if (line.trim() !== "") return line.trim();
  } finally {
    lines.close();
    process.stdin.destroy();
  }
  throw new TaskflowError("invalid", `No token was given. ${url}/command-line shows one.`);
}

export async function login(url: string, flags: JsonOption): Promise<void> {
  const token = process.env.TASKFLOW_TOKEN || (await readToken(url));
  const { name, grants, expiresAt } = (await connect(url, token).call("getStatus", {})).token;
  saveLogins({ current: url, tokens: { ...readLogins().tokens, [url]: token } });
  const until = expiresAt === null ? "" : `, until ${expiresAt}`;
  report(
    flags,
    { url, name, grants, expiresAt },
    `Signed in to ${url} as ${name} (${describeGrants(grants)})${until}.\nCommands now go there, unless you add --local.`,
  );
}

export async function logout(given: string | undefined, flags: JsonOption): Promise<void> {
  const { current, tokens } = readLogins();
  const url = given ?? current;
  if (url === undefined || !Object.hasOwn(tokens, url))
    throw new TaskflowError("not_found", `You are not signed in${url ? ` to ${url}` : ""}.`);
  const { [url]: token, ...others } = tokens;
  saveLogins({ current: current === url ? undefined : current, tokens: others });
  await connect(url, token)
    .call("signOut", {})
    .catch((error: unknown) => note(`The token is forgotten here, but the server was not told. ${messageOf(error)}`));
  report(flags, { url }, `Signed out of ${url}.`);
}
