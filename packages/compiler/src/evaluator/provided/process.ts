/** `process`, of which wiring knows `cwd()` and the variables that the config's `buildEnv` lists. */
import { STAND_IN_ROOT } from "@taskflow/sdk/stand-in-root";
import type { z } from "zod";
import type { Evaluation } from "../evaluation.js";
import { partlyKnown } from "../project/place.js";
import { Unknown, unknownAt } from "../unknown.js";
import { provideFunction } from "./provide.js";

const DECLARE =
  'List the variable in taskflow.config.ts, as in buildEnv: ["STAGE"], and read it by its name: process.env.STAGE. Read a secret in a task instead.';

const cwd = provideFunction(() => STAND_IN_ROOT);

export function provideProcess({ project }: Evaluation): Unknown {
  const declared = Object.entries(project.buildEnv).map(([name, value]) => [name, value ?? undefined]);
  const env = partlyKnown(
    unknownAt("environment", undefined, "comes from the environment", DECLARE),
    Object.fromEntries(declared),
  );
  return partlyKnown(unknownAt("environment", undefined, "comes from the environment"), { env, cwd });
}

/**
 * The arguments for a method of a zod schema. In `z.object({ ... }).parse(process.env)`, the variables themselves stand
 * for `process.env` if all that the schema reads are declared.
 */
export function declaredFor(schema: unknown, args: unknown[]): unknown[] {
  const [env] = args;
  if (!(env instanceof Unknown && env.known && env.cause.fix === DECLARE)) return args;
  const { type, shape = {}, catchall } = (schema as Partial<z.ZodObject> | undefined)?.def ?? {};
  if (type !== "object" || catchall || !Object.keys(shape).every((name) => env.known!.has(name))) return args;
  return args.with(0, Object.fromEntries([...env.known].filter(([, value]) => value !== undefined)));
}
