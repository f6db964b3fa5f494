import { findScope } from "@taskflow/sdk/scope";
import { decodeUrlPart } from "@taskflow/sdk/secret-rules";

/** The header for Basic authentication with a URL's user and password, if it has any. It is masked from here on. */
export function basicAuthorization({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  const credentials = Buffer.from(decodeUrlPart(`${username}:${password}`)).toString("base64");
  findScope()?.addSecret(credentials);
  return `Basic ${credentials}`;
}
