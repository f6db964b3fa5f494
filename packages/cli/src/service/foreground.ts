import { ENVIRONMENT_TOKEN, signInLink } from "@taskflow/server/access/tokens";
import type { RunningServer } from "@taskflow/server/server";
import { paint, print } from "../output.js";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Prints the server's address, and resolves once it has stopped. A first signal drains it; a second stops it at once. */
export async function runInForeground(server: RunningServer): Promise<void> {
  let drain = true;
  const stop = (): void => {
    print(drain ? "Stopping once the running tasks have ended. A second signal stops at once." : "Stopping at once.");
    server.stop({ drain });
    drain = false;
  };
  for (const signal of SIGNALS) process.on(signal, stop);

  const { url, firstToken } = server;
  print(`Taskflow is at ${paint("cyan", url)}`);
  if (firstToken) print(`Sign in with this link, whose token is not shown again: ${signInLink(url, firstToken)}`);
  else if (!process.env[ENVIRONMENT_TOKEN]) print("For a new sign-in link: taskflow tokens create NAME");
  try {
    await server.stopped;
  } finally {
    for (const signal of SIGNALS) process.off(signal, stop);
  }
}
