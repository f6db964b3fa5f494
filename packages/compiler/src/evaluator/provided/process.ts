/** `process`, of which wiring knows `cwd()` and the variables that the config's `buildEnv` lists. */
import { STAND_IN_ROOT } from "@taskflow/sdk/stand-in-root";
import type { Evaluation } from "../evaluation.js";
import { partlyKnown } from "../project/place.js";
import { type Unknown, unknownAt } from "../unknown.js";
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
