/** What command definitions share. It loads for `taskflow --help`, so it imports nothing heavy. */
import { InvalidArgumentError, Option } from "commander";

/** The options of a command that takes `--json`. */
export interface JsonOption {
  json?: boolean;
}

export function jsonOption(): Option {
  return new Option("--json", "print one JSON document on stdout, and all else on stderr");
}

/** Text for `addHelpText("after", ...)`. */
export function examples(...lines: string[]): string {
  return [`\n${lines.length > 1 ? "Examples" : "Example"}:`, ...lines.map((line) => `  $ ${line}`)].join("\n");
}

/** A parser for an argument that is a whole number in a range. */
export function integer(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `from ${least}` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Expected a whole number ${range}.`);
  };
}

/** A parser for an option that may be repeated. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
