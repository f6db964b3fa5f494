import { findScope } from "../scope.js";
import { decodeUrlPart } from "../secret-rules.js";

/** The header for Basic authentication with a URL's user and password, if it has any. It is masked from here on. */
export function basicAuthorization({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  const credentials = Buffer.from(decodeUrlPart(`${username}:${password}`)).toString("base64");
  findScope()?.addSecret(credentials);
  return `Basic ${credentials}`;
}
