import { connectionSecrets, variableSecrets } from "@taskflow/sdk/secret-rules";

/** The secrets in the `TASKFLOW_*` variables of this process, or in those whose names match. */
export function environmentSecrets(pattern: RegExp = /^TASKFLOW_/): string[] {
  const names = Object.keys(process.env).filter((name) => pattern.test(name));
  return names.flatMap((name) => {
    const text = process.env[name]!;
    const isUrl = /^TASKFLOW_(?:CONN_.+|(?:DATABASE|BROKER|SMTP)_URL)$/.test(name);
    return isUrl ? connectionSecrets(text) : variableSecrets(name, { text, json: false });
  });
}
