/** What command definitions share. It loads for `taskflow --help`, so it imports nothing heavy. */
import { type Command, InvalidArgumentError, Option } from "commander";

/** The options of a command that can work through a server. */
export interface ServerOptions {
  server?: string | undefined;
  local?: boolean | undefined;
}

/** Adds `--server` and `--local` to a command or, if it has subcommands, to each of them. */
export function addServerOptions(command: Command): void {
  if (command.commands.length > 0) return command.commands.forEach(addServerOptions);
  // `tasks run` takes them only to say why it needs the project's own store.
  const isHidden = command.name() === "run" && command.parent?.name() === "tasks";
  const server = new Option("--server <url>", "send it to this server, with your login or TASKFLOW_TOKEN");
  const local = new Option("--local", "use the project's own store, even after `taskflow login`");
  command
    .addOption(server.argParser(webAddress).hideHelp(isHidden))
    .addOption(local.conflicts("server").hideHelp(isHidden));
}

/** A parser for the address of a server. */
export function webAddress(text: string): string {
  const url = URL.canParse(text) && /^https?:\/\//.test(text) ? new URL(text) : undefined;
  if (url) return (url.origin + url.pathname).replace(/\/+$/, "");
  throw new InvalidArgumentError("Expected an address such as https://taskflow.example.com.");
}

/** The options of a command that takes `--json`. */
export interface JsonOption extends ServerOptions {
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

/** The options of a command that gives values to a schema. */
export interface ParamOptions {
  param?: string[];
  params?: string;
}

/** Adds `--param` and `--params`. */
export function withParams(command: Command): Command {
  return command
    .option(
      "-p, --param <name=value>",
      "a value, converted to the type that the schema gives it; may be repeated",
      repeated,
    )
    .option("--params <json>", "values as a JSON object; --param wins");
}

/** Adds what `backfill` and `rerun` share. */
export function withPeriod(command: Command): Command {
  return command
    .argument("<dag>", "the DAG's id")
    .requiredOption("--from <date>", "the start, in the DAG's zone unless it has an offset")
    .requiredOption("--to <date>", "the end; a date with no time includes all of that day")
    .option("--concurrency <runs>", "how many runs may be active at once (default: maxActiveRuns, or 16)", integer(1));
}

/** The options of a command that can pick instances of a mapped task. */
export interface MapIndexOption {
  mapIndex?: string;
}

export function mapIndexOption(): Option {
  return new Option("--map-index <index>", "one item of a mapped task: 3, or 3.1 for a map inside a map");
}

export function logicalDateOption(): Option {
  return new Option(
    "--logical-date <date>",
    "the run's logical date, in the DAG's zone unless it has an offset (default: now)",
  );
}

export function againOption(): Option {
  return new Option("--again <run>", "take the logical date and the params, as they were entered, from this run");
}

/** The options of a command that prints a long list. */
export interface LimitOption extends JsonOption {
  limit?: number;
}

export function limitOption(): Option {
  return new Option("--limit <count>", "how many to list (default: 50, or with --json all)").argParser(integer(1));
}

/** How many rows a list shows. A program that reads JSON could not tell that some were left out. */
export function limitOf({ limit, json }: LimitOption): number {
  return limit ?? (json ? Infinity : 50);
}

export function originalOption(): Option {
  return new Option("--original", "keep the run's own build, instead of moving to the current one");
}

/** A command beside the store passes through no schema of the API, so this has the rule of its `idempotencyKey`. */
export function idempotencyKeyOption(description: string): Option {
  return new Option("--idempotency-key <key>", description).argParser((key) => {
    if (key !== "" && key.length <= 200 && !/\p{Cc}/u.test(key)) return key;
    throw new InvalidArgumentError("Expected 1 to 200 characters, and no control characters.");
  });
}
