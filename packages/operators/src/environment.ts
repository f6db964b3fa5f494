import { TaskflowError } from "@taskflow/sdk/errors";
import { renderValue, type Text } from "./template/template.js";

/** An operator's `env`. */
export type EnvOption = Readonly<Record<string, Text | number | boolean | undefined>>;

/** The variables as text. `operator` is named in the error. */
export async function renderEnv(operator: string, given: EnvOption = {}): Promise<NodeJS.ProcessEnv> {
  const env: NodeJS.ProcessEnv = {};
  for (const [name, value] of Object.entries(given)) {
    env[name] = value === undefined ? undefined : await renderValue(value);
    if (!/^[^=\0]+$/.test(name) || env[name]?.includes("\0")) {
      throw new TaskflowError(
        "invalid",
        `${operator} cannot set ${JSON.stringify(name)}: a name holds no "=", and neither it nor a value a NUL character.`,
      );
    }
  }
  return env;
}
