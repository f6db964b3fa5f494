/** What running an image involves on any engine: its checked options, and its result. */
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson } from "@taskflow/sdk/exact-json";
import type { Schema } from "@taskflow/sdk/schema";
import { findScope } from "@taskflow/sdk/scope";
import { skip } from "@taskflow/sdk/signals";
import { renderEnv } from "../environment.js";
import { checkedResult } from "../integers.js";
import { mask } from "../masking.js";
import { lastLines, SKIP_STATUS } from "../output.js";
import { renderText, renderValue } from "../template/template.js";
import type { ImageOptions } from "./image.js";
import type { Ending } from "./life.js";
import { JobError } from "./outside-job.js";

/** `ImageOptions`, rendered and checked. */
export interface ImageRun {
  image: string;
  command: string[];
  entrypoint: string[];
  env: Record<string, string>;
  cwd: string | undefined;
  /** In bytes. */
  memory: number | undefined;
  cpus: number | undefined;
  pull: NonNullable<ImageOptions["pull"]>;
}

/** `more` has any other words that will stand in a command line. */
export async function prepareImageRun(
  operator: string,
  options: ImageOptions,
  more: readonly string[] = [],
): Promise<ImageRun> {
  const refuse = (problem: string): never => {
    throw new TaskflowError("invalid", `${operator} ${problem}`);
  };
  const words = async (name: "command" | "entrypoint"): Promise<string[]> => {
    const given: unknown = options[name] ?? [];
    if (Array.isArray(given)) return Promise.all(given.map(renderValue));
    return refuse(`takes its ${name} as an array of words. For a shell, write ["sh", "-c", script].`);
  };
  const image = await renderText(options.image ?? "");
  if (!/^\w\S*$/.test(image)) refuse(`takes an image such as "tools:1", and got ${JSON.stringify(image)}.`);
  const variables = Object.entries(await renderEnv(operator, options.env));
  const badName = variables.find(([name]) => !/^[a-z_][\w.-]*$/i.test(name));
  if (badName) refuse(`cannot set "${badName[0]}": a name has letters, digits and _, and starts with no digit.`);
  const env = Object.fromEntries(variables.filter((entry): entry is [string, string] => entry[1] !== undefined));

  const [entrypoint, command] = [await words("entrypoint"), await words("command")];
  const all = [...entrypoint, ...command, ...more];
  if (all.some((word) => word.includes("\0"))) refuse("cannot pass a NUL character in a command.");
  const secret = options.allowSecretsInCommand ? undefined : all.find((word) => mask(word) !== word);
  if (secret !== undefined) {
    refuse(
      `would show a secret in the command line, where any user of the machine can read it: ${mask(secret)}. Pass it in \`env\`. If it only looks like one, set allowSecretsInCommand.`,
    );
  }
  const { cwd, pull = "missing", limits: { memory, cpus } = {} } = options;
  if (!["missing", "always", "never"].includes(pull)) refuse(`takes a pull of "missing", "always" or "never".`);
  if (cpus !== undefined && !(cpus > 0 && cpus < Infinity))
    refuse(`takes a number above 0 as limits.cpus, and got ${cpus}.`);
  const bytes = memory === undefined ? undefined : toBytes(memory);
  if (bytes !== undefined && !(bytes > 0 && bytes < Infinity))
    refuse(`takes a limits.memory such as "512MB", and got ${memory}.`);

  const shown = [image, ...entrypoint, ...command]
    .map((word) => mask(word))
    .map((word) => (/^[\w./:=@-]+$/.test(word) ? word : JSON.stringify(word)));
  findScope()?.rendered(operator, shown.join(" "));
  return { image, command, entrypoint, env, cwd, memory: bytes, cpus, pull };
}

/** As Docker reads sizes, each unit is 1,024 of the one before. */
function toBytes(size: number | string): number {
  const [, amount, unit = ""] = /^([\d.]+) ?(?:([kmgt])i?)?b?$/i.exec(String(size)) ?? [];
  return Math.round(Number(amount) * 1024 ** ["", "k", "m", "g", "t"].indexOf(unit.toLowerCase()));
}

/** What tells this run from the instance's others. A secret is left out, as it may be renewed between two attempts. */
export function identityOf(run: ImageRun): object {
  return { ...run, env: Object.entries(run.env).map(([name, value]) => [name, mask(value)]) };
}

/** The ending of a container that has exited with a status other than 0. */
export function failedExit(run: ImageRun, exitCode: number, outOfMemory: boolean, output: string): Ending<never> {
  // Not every engine notices that the system killed a container for its memory.
  const killed = exitCode === 137 ? ", which means that it was killed, perhaps for lack of memory" : "";
  const cause = outOfMemory ? ", as it ran out of memory. Raise limits.memory" : killed;
  const tail = lastLines(output);
  return {
    exitCode,
    error: `The container of ${run.image} failed with exit code ${exitCode}${cause}${tail ? `:\n${tail}` : "."}`,
  };
}

/** What the call gives: the container's last line or, with a schema, the JSON in it. */
export async function resultOf(ending: Ending<string>, schema: Schema | undefined): Promise<unknown> {
  if ("error" in ending) {
    if (ending.exitCode === SKIP_STATUS) skip(`The container exited with status ${SKIP_STATUS}.`);
    throw new JobError(ending.error, ending.exitCode);
  }
  if (!schema) return ending.result;
  let data: unknown;
  try {
    data = parseExactJson(ending.result);
  } catch (error) {
    const found = mask(ending.result) === ending.result ? ` (${messageOf(error)})` : "";
    throw new JobError(`The container's result is not JSON${found}. Print the JSON last, on one line.`, 0);
  }
  return checkedResult(schema, data, "The container's result");
}
