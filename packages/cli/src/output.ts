/** Writing to the terminal or a pipe. Data goes to stdout; everything else to stderr. */
import { styleText } from "node:util";

export type Colour = "red" | "green" | "yellow" | "cyan" | "magenta" | "dim" | "bold";

const closed = new AbortController();

/** Aborted once nobody reads stdout, as after `| head`. */
export const outputClosed: AbortSignal = closed.signal;

/** Lets a command go on quietly when its reader has gone, so that `taskflow run | head` still finishes its run. */
export function tolerateClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE" && error.code !== "EIO") throw error;
      if (stream === process.stdout) closed.abort();
    });
  }
}

/** Writes a line to stdout. */
export function print(line: string): void {
  process.stdout.write(`${line}\n`);
}

/** Writes a line to stderr. */
export function note(line: string): void {
  process.stderr.write(`${line}\n`);
}

/** Writes the one document of `--json`. */
export function printJson(document: unknown): void {
  print(JSON.stringify(document ?? null, null, 2));
}

/** Says what a command found or did: as a document with `--json`, and otherwise in words. */
export function report({ json }: { json?: boolean | undefined }, document: unknown, words: string): void {
  if (json) printJson(document);
  else print(plainText(words));
}

/** Users' text with its control characters spelled out, so that it cannot steer a terminal. Lines and tabs stay. */
export function plainText(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replaceAll(/[^\P{Cc}\n\t]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** `plainText` on one line, cut to `longest` characters. */
export function oneLine(text: string, longest = 200): string {
  const line = plainText(text.slice(0, longest * 2)).replaceAll(/\s*[\n\t]\s*/g, " ");
  return line.length > longest ? `${line.slice(0, longest - 1)}…` : line;
}

/** The text in colour, if the stream is a terminal that shows it. */
export function paint(colour: Colour, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && stream.hasColors() ? styleText(colour, text, { validateStream: false } as object) : text;
}
