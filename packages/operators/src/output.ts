/** What operators keep of a program's output. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { mask } from "./masking.js";

const LONGEST_RESULT = 64 * 1024 * 1024;
const LINES_SHOWN = 10;
/** How much of the end of stderr to keep for `lastLines`, in characters. */
export const STDERR_KEPT: number = 64 * 1024;
/** The status with which a program skips its task. */
export const SKIP_STATUS = 99;

/** Keeps the last line of a stream, or all of it. */
export class Result {
  private text = "";
  private tooLong = false;
  private lineEnded = false;

  constructor(private readonly all: boolean) {}

  add(chunk: string): void {
    const cut = this.all || chunk.length < 2 ? -1 : chunk.lastIndexOf("\n", chunk.length - 2);
    if (cut >= 0 || (!this.all && this.lineEnded)) [this.text, this.tooLong] = ["", false];
    this.lineEnded = chunk.endsWith("\n");
    this.tooLong ||= this.text.length + chunk.length > LONGEST_RESULT;
    if (!this.tooLong) this.text += chunk.slice(cut + 1);
  }

  read(): string {
    if (!this.tooLong) return this.text.replace(/\r?\n$/, "");
    throw new TaskflowError("failed", "The command's result is larger than 64 MiB. Send its output to a file.");
  }
}

/** The end of a text, masked, for an error's message. */
export function lastLines(text: string): string {
  return mask(text).trimEnd().split("\n").slice(-LINES_SHOWN).join("\n").slice(-2000);
}
