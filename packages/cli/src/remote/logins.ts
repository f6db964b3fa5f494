/** The servers that this user has signed in to, and which one commands go to. */
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { ServerOptions } from "../arguments.js";

export interface Logins {
  /** The server of the latest `taskflow login`. */
  current?: string | undefined;
  /** By each server's address. */
  tokens: Record<string, string>;
}

function loginsFile(): string {
  return path.join(process.env.XDG_CONFIG_HOME || path.join(homedir(), ".config"), "taskflow", "logins.json");
}

export function readLogins(): Logins {
  const file = loginsFile();
  try {
    return {
      tokens: {},
      ...(existsSync(file) && (JSON.parse(new TextDecoder().decode(readFileSync(file))) as object)),
    };
  } catch (error) {
    // The parser's message may quote a token.
    const reason = error instanceof SyntaxError ? "it is not JSON" : messageOf(error);
    throw new TaskflowError("invalid", `Cannot read ${file}: ${reason}. Delete it, and use \`taskflow login\` again.`);
  }
}

export function saveLogins(logins: Logins): void {
  const file = loginsFile();
  const draft = `${file}.${process.pid}`;
  mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(draft, `${JSON.stringify(logins, null, 2)}\n`, { mode: 0o600 });
  renameSync(draft, file);
}

/** The server that a command goes to, or nothing if it opens the project's store. */
export function serverOf({ server, local }: ServerOptions): string | undefined {
  return local ? undefined : (server ?? readLogins().current);
}
