import { ENVIRONMENT_TOKEN } from "@taskflow/server/access/callers";
import { signInLink } from "@taskflow/server/access/tokens";
import type { RunningServer } from "@taskflow/server/server";
import { paint, print } from "../output.js";
import { untilStopped } from "../signals.js";

/** Prints the server's address, and resolves once it has stopped. */
export function runInForeground(server: RunningServer): Promise<void> {
  // Whoever reads the address may send a signal at once.
  const stopped = untilStopped(server);
  const { url, firstToken } = server;
  const lines = [`Taskflow is at ${paint("cyan", url)}`];
  if (firstToken) lines.push(`Sign in with this link, whose token is not shown again: ${signInLink(url, firstToken)}`);
  else if (!process.env[ENVIRONMENT_TOKEN]) lines.push("For a new sign-in link: taskflow tokens create NAME");
  print(lines.join("\n"));
  return stopped;
}
