import { TaskflowError } from "@taskflow/sdk/errors";
import type { EnvOption } from "../environment.js";
import { Fragment, isTag } from "../fragment.js";
import { lazy } from "../lazy.js";
import { Template, type Text } from "../template/template.js";

/** How a command runs. */
export interface BashOptions {
  /** Added to the worker's environment; `undefined` removes a variable. Default: none. */
  env?: EnvOption;
  /** Default: the worker's folder, which is the project's root. */
  cwd?: Text | undefined;
  /** What the call resolves to: the last line of stdout, or all of it. Default: `"lastLine"`. */
  output?: "lastLine" | "all";
  /** Stops the command, as the task's timeout and a cancel do. Default: none. */
  signal?: AbortSignal | undefined;
}

/** Runs a command, and resolves to the last line that it printed. Status 99 skips the task; any other but 0 throws. */
export interface BashCommand {
  /** Each value stays text, and an array outside quotes becomes separate words. */
  (strings: TemplateStringsArray, ...values: unknown[]): Promise<string>;
  /** A template's values stay text. A string is run as it is, so never build one from data. */
  (script: Text): Promise<string>;
}

/** The `bash` operator. */
export interface Bash extends BashCommand {
  /** A `bash` with these options. */
  (options: BashOptions): BashCommand;
  /** Trusted shell code, which a command takes as code and not as a value. */
  raw(code: string): Fragment;
}

/** A command that ended with a status other than 0, or by a signal. */
export class BashError extends TaskflowError {
  override readonly name: string = "BashError";

  constructor(
    /** Null if a signal ended it. */
    readonly exitCode: number | null,
    readonly signal: string | null,
    /** The last lines of its stderr. */
    readonly stderr: string,
  ) {
    const ending = signal ? `was ended by ${signal}` : `failed with exit code ${exitCode}`;
    super("failed", `The command ${ending}${stderr ? `:\n${stderr}` : "."}`);
  }
}

const implementation = lazy(() => import("./run.js"));

function withOptions(options: BashOptions): BashCommand {
  return async (first: unknown, ...values: unknown[]) => (await implementation()).runBash(options, first, values);
}

function call(first: unknown, ...values: unknown[]): unknown {
  const isOptions = typeof first === "object" && first !== null && !isTag(first) && !(first instanceof Template);
  return isOptions ? withOptions(first) : withOptions({})(first as TemplateStringsArray, ...values);
}

/** Runs a shell command, as in ``await bash`tar czf ${archive} ${files}` ``. Its output goes to the task's log. */
export const bash = Object.assign(call, { raw: (code: string) => new Fragment(code) }) as Bash;
