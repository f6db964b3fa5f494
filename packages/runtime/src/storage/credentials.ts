/** The credentials with which requests to the storage are signed. */
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";

const PACKAGE = "@aws-sdk/credential-provider-node";
const KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** The provider caches the credentials, and renews them before they expire. */
let provider: (() => Promise<Credentials>) | undefined;

/** The keys in the environment, or else those of a profile or a role, found as AWS's own tools find them. */
export async function credentials(): Promise<Credentials> {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN } = process.env;
  if (accessKeyId && secretAccessKey)
    return { accessKeyId, secretAccessKey, ...(AWS_SESSION_TOKEN && { sessionToken: AWS_SESSION_TOKEN }) };
  const { defaultProvider } = await import("@aws-sdk/credential-provider-node").catch(() => {
    const fix = `Set ${KEYS}, or for a profile or a role run \`npm install ${PACKAGE}\`.`;
    throw new TaskflowError("invalid", `\`storage\` has no credentials. ${fix}`);
  });
  provider ??= defaultProvider();
  return provider().catch((error: unknown) => {
    const fix = `Set ${KEYS} or AWS_PROFILE, or give this machine a role.`;
    throw new TaskflowError("failed", `\`storage\` has no credentials (${messageOf(error)}). ${fix}`);
  });
}
