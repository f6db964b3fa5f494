/** The config's `buildEnv`: the environment variables that wiring may read. */
import type { ConfigManifest } from "@taskflow/sdk/manifest";
import { isSecretName, redactUrl, variableSecrets } from "@taskflow/sdk/secret-rules";
import type { ConfigProblem } from "./schema.js";

/** Names that hold secrets in an environment, beyond those of secret Variables. */
const SECRET_VARIABLE = /^TASKFLOW_(?:CONN_|(?:DATABASE|BROKER|SMTP)_URL$)|(?:^|_)(?:PAT|JWT)$/i;

/** Whether a variable with this name holds a secret, and so can be no part of a build. */
function hasSecretName(name: string): boolean {
  return isSecretName(name) || SECRET_VARIABLE.test(name);
}

function holdsSecret(text: string): boolean {
  const hasToken = /^https?:\/\//.test(text) && redactUrl(text) !== text;
  return hasToken || text.includes("PRIVATE KEY-----") || variableSecrets("", { text, json: false }).length > 0;
}

/** The value of each variable, or `null` if it is not set. */
export function readBuildEnv(names: readonly string[] = []): ConfigManifest["buildEnv"] {
  if (names.length === 0) return undefined;
  return Object.fromEntries(names.toSorted().map((name) => [name, process.env[name] ?? null]));
}

/** Refuses each variable whose name or value shows a secret. */
export function secretsInBuildEnv(names: readonly string[] = []): ConfigProblem[] {
  return names.flatMap((name) => {
    if (!hasSecretName(name) && !holdsSecret(process.env[name] ?? "")) return [];
    return {
      keys: ["buildEnv"],
      message: `\`buildEnv\` lists ${name}, whose ${hasSecretName(name) ? "name is that of a secret" : "value holds a password or a token"}. A build records these values, for anyone who can read it.`,
      fix: "Take it off the list and read it in a task, which may read any variable. Declare only the part that wiring needs, such as a host's name.",
    };
  });
}
