import path from "node:path";
import type { SecretsBackend } from "./config.js";
import type { Duration } from "./duration.js";
import { TaskflowError } from "./errors.js";

const NO_SUCH_FILE = new Set(["ENOENT", "ENOTDIR", "EISDIR", "ENAMETOOLONG"]);

async function readSecret(
  folder: string,
  kind: "variables" | "connections",
  name: string,
): Promise<string | undefined> {
  // A name must not lead out of the folder. Kubernetes keeps its own entries under names that start with two dots.
  if (/^\.\.|[/\\\0]/.test(name)) return undefined;
  const { readFile, stat } = await import("node:fs/promises");
  for (const file of [path.join(folder, kind, name), path.join(folder, name)]) {
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file)).replace(/\r?\n$/, "");
    } catch (error) {
      if (error instanceof TypeError) throw new TaskflowError("invalid", `${file} is not UTF-8 text`);
      if (!NO_SUCH_FILE.has((error as NodeJS.ErrnoException).code!)) throw error;
    }
  }
  // If a mount is missing, tasks must not quietly go on with what the store has under the same name.
  if (!(await stat(folder).catch(() => undefined))?.isDirectory())
    throw new TaskflowError("failed", `there is no folder ${path.resolve(folder)}`);
  return undefined;
}

/**
 * A secrets backend for a folder with one file for each secret, as Docker and Kubernetes mount them. A name is looked
 * for in the folder's `variables/` or `connections/`, and then in the folder itself.
 */
export function secretsFolder(folder: string, { cacheFor }: { cacheFor?: Duration } = {}): SecretsBackend {
  return {
    variable: (key) => readSecret(folder, "variables", key),
    connection: (id) => readSecret(folder, "connections", id),
    cacheFor,
  };
}
