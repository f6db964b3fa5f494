import { connectionSecrets, variableSecrets } from "@taskflow/sdk/secret-rules";

/** Taskflow's own variables, and those with which it signs in to the storage and the store. */
const READ_BY_TASKFLOW = /^TASKFLOW_|^(?:AWS_SECRET_ACCESS_KEY|AWS_SESSION_TOKEN|PGPASSWORD)$/;

/** The secrets in the variables of this process that Taskflow reads, or in those whose names match. */
export function environmentSecrets(pattern: RegExp = READ_BY_TASKFLOW): string[] {
  const names = Object.keys(process.env).filter((name) => pattern.test(name));
  return names.flatMap((name) => {
    const text = process.env[name]!;
    const isUrl = /^TASKFLOW_(?:CONN_.+|(?:DATABASE|BROKER|SMTP)_URL)$/.test(name);
    return isUrl ? connectionSecrets(text) : variableSecrets(name, { text, json: false });
  });
}
