/** API tokens. */
import {
  deleteToken,
  insertToken,
  isoTime,
  parsed,
  type Queries,
  readTokens,
  type TokenRow,
} from "@taskflow/runtime/api";
import { parseDuration } from "@taskflow/sdk/duration";
import { invalidField, isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import type { Grant } from "@taskflow/sdk/roles";
import { suggest } from "@taskflow/sdk/suggest";
import type { Token } from "../api/shapes.js";
import { ENVIRONMENT_TOKEN, hashOf, newToken } from "./callers.js";

const LONGEST_LIFE_MS = 100 * 365 * 86_400_000;

function toToken({ name, role, tags, created_at, expires_at }: TokenRow): Token {
  return { name, role, tags: parsed(tags), createdAt: isoTime(created_at), expiresAt: isoTime(expires_at) };
}

/** Makes a token. This is the only time that its text is known. */
export async function createToken(
  db: Queries,
  { name, role, tags, expiresIn }: Grant & { name: string; expiresIn?: string | undefined },
): Promise<Token & { token: string }> {
  if (!/^[\p{L}\p{N}][\p{L}\p{N}_.@-]{0,63}$/u.test(name) || name === ENVIRONMENT_TOKEN) {
    const expected = `Expected up to 64 letters, digits and _.@- that are not "${ENVIRONMENT_TOKEN}".`;
    throw invalidField("name", `"${name}" cannot name a token. ${expected}`);
  }
  if (tags && role === "admin")
    throw invalidField(
      "tags",
      "An admin can make any token, so tags cannot limit one. Choose the role viewer or operator.",
    );
  if (tags?.length === 0 || tags?.includes(""))
    throw invalidField("tags", "A tag is empty. For all DAGs, give no tags.");
  const life = parseDuration(expiresIn);
  if (expiresIn !== undefined && !(life && life <= LONGEST_LIFE_MS))
    throw invalidField(
      "expiresIn",
      `A token's life must be a duration with a unit, such as "12h" or "90d", above 0 and up to 100 years.`,
    );

  const token = newToken("token");
  const now = Date.now();
  const row = {
    name,
    role,
    tags: tags ? JSON.stringify(tags) : null,
    created_at: now,
    expires_at: life ? now + life : null,
  };
  if (await insertToken(db, hashOf(token), row)) return { ...toToken(row), token };
  throw new TaskflowError("conflict", `There is a token "${name}". Revoke it, or take another name.`);
}

/** The stored tokens, by name, with those that have expired. */
export async function listTokens(db: Queries): Promise<Token[]> {
  return (await readTokens(db)).map(toToken);
}

/** The token stops working at once, on every server. */
export async function revokeToken(db: Queries, name: string): Promise<void> {
  if (await deleteToken(db, name)) return;
  const names = (await listTokens(db)).map((token) => token.name);
  throw new TaskflowError("not_found", `There is no token "${name}". ${suggest(name, names)}`);
}

/** Makes the token `admin` if nobody could use the server otherwise, and returns its text. */
export async function createFirstToken(db: Queries): Promise<string | undefined> {
  if (process.env[ENVIRONMENT_TOKEN] || (await listTokens(db)).length > 0) return undefined;
  try {
    return (await createToken(db, { name: "admin", role: "admin" })).token;
  } catch (error) {
    // Another server of this store was first.
    if (isTaskflowError(error) && error.kind === "conflict") return undefined;
    throw error;
  }
}

/** Opens the web app, signed in. A browser sends no fragment, so the token reaches no log. */
export function signInLink(url: string, token: string): string {
  return `${url}/#token=${token}`;
}
