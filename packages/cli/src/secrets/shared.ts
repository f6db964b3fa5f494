/** What the `variables` and `connections` commands share. */
import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { JsonOption } from "../arguments.js";
import { note, plainText, print, report } from "../output.js";

const MOST_BYTES = 64 * 1024 * 1024;
export const NEEDS_STORE = "Run the command with --local on a machine that has the store and its key.";

/** The options of `set`. */
export interface SetOptions extends JsonOption {
  description?: string;
}

/** The text of a file, or for `-` of standard input. */
export async function readInput(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === "-" ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > MOST_BYTES) throw new Error("it is larger than 64 MiB");
      chunks.push(chunk);
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    const reason = error instanceof TypeError ? "it is not UTF-8 text. Save it as UTF-8" : messageOf(error);
    throw new TaskflowError("invalid", `Cannot read ${file === "-" ? "standard input" : file}: ${reason}.`);
  }
}

/** An argument's value. `-` reads it from standard input, which keeps a secret out of the shell's history. */
export async function valueOf(argument: string): Promise<string> {
  return argument === "-" ? (await readInput("-")).replace(/\r?\n$/, "") : argument;
}

/** Writes an export to stdout, for `-`, or to a file that only its owner can read. */
export async function writeExport(
  file: string,
  text: string,
  omitted: readonly string[],
  options: JsonOption,
): Promise<void> {
  if (omitted.length > 0) {
    note(plainText(`A server gives no secrets, so these are left out: ${omitted.join(", ")}. ${NEEDS_STORE}`));
    process.exitCode = 1;
  }
  if (file === "-") return print(text.trimEnd());
  await writeFile(file, text, { mode: 0o600 }).catch((error: unknown) => {
    throw new TaskflowError("invalid", `Cannot write ${file}: ${messageOf(error)}.`);
  });
  report(options, { file }, `Wrote ${file}. It is not encrypted, so keep it out of version control.`);
}

/** Says so if an environment variable hides what was just stored. */
export function noteOverride(name: string, { overridden }: { overridden: boolean }): void {
  if (overridden) note(`${name} is set, and is used instead of the stored value.`);
}
