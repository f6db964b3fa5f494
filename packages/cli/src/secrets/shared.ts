/** What the `variables` and `connections` commands share. */
import { createReadStream } from "node:fs";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { JsonOption } from "../arguments.js";
import { note } from "../output.js";

const MOST_BYTES = 64 * 1024 * 1024;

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

/** Says so if an environment variable hides what was just stored. */
export function noteOverride(name: string): void {
  if (process.env[name] !== undefined) note(`${name} is set, and is used instead of the stored value.`);
}
