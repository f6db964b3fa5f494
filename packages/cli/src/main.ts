import { CommanderError } from "commander";
import { type ErrorKind, isTaskflowError } from "@taskflow/sdk/errors";
import { takeOverInspectFlag } from "./inspection.js";
import { note, paint, plainText, tolerateClosedPipes } from "./output.js";
import { createProgram } from "./program.js";

const WRONG_USAGE = 2;
const EXIT_STATUS: Record<ErrorKind, number> = {
  invalid: WRONG_USAGE,
  not_found: WRONG_USAGE,
  conflict: 1,
  forbidden: 1,
  failed: 1,
};
/** The field of an issue with a run's params or an approval's form. */
const GIVEN_BY_PARAM = /^(params|values)\./;

/** Runs a command line and sets the exit status: 0 success, 1 the run or build failed, 2 wrong usage or parameters. */
export async function main(argv: readonly string[]): Promise<void> {
  tolerateClosedPipes();
  takeOverInspectFlag();
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    process.exitCode = reportError(error);
  }
}

function reportError(error: unknown): number {
  // Commander has printed its message, or the help that was asked for.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : WRONG_USAGE;
  const label = paint("red", "error:", process.stderr);
  if (!isTaskflowError(error)) {
    note(`${label} ${plainText((error instanceof Error && error.stack) || String(error))}`);
    return 1;
  }
  const unsaid = error.issues.filter(({ message }) => !error.message.includes(message));
  const lines = [error.message, ...unsaid.map(({ field, message }) => `  ${field}: ${message}`)];
  if (error.issues.some(({ field }) => GIVEN_BY_PARAM.test(field)))
    lines.push("Give each value as --param name=value.");
  note(`${label} ${plainText(lines.join("\n"))}`);
  return EXIT_STATUS[error.kind];
}
