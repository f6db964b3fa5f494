/** API tokens. Each is 256 random bits, so a plain hash is all that the store needs to keep. */
import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { deleteToken, findToken, insertToken, isoTime, type Queries, readTokens } from "@taskflow/runtime/api";
import { isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import { suggest } from "@taskflow/sdk/suggest";
import type { Role, Token } from "../api/shapes.js";

/** Who is calling. */
export interface Caller {
  name: string;
  role: Role;
}

/** The environment variable that holds an admin token, and that token's name. */
export const ENVIRONMENT_TOKEN = "TASKFLOW_TOKEN";

const digest = (token: string): Buffer => hash("sha256", token, "buffer");

/** Makes a token. This is the only time that its text is known. */
export async function createToken(db: Queries, name: string, role: Role): Promise<Token & { token: string }> {
  if (!/^[\p{L}\p{N}][\p{L}\p{N}_.@-]{0,63}$/u.test(name) || name === ENVIRONMENT_TOKEN) {
    const message = `Expected up to 64 letters, digits and _.@- that are not "${ENVIRONMENT_TOKEN}".`;
    throw new TaskflowError("invalid", `"${name}" cannot name a token. ${message}`, [{ field: "name", message }]);
  }
  const token = `tf_${randomBytes(32).toString("base64url")}`;
  const now = Date.now();
  const made = await insertToken(db, { name, hash: digest(token).toString("hex"), role, created_at: now });
  if (!made) throw new TaskflowError("conflict", `There is a token "${name}". Revoke it, or take another name.`);
  return { name, role, createdAt: isoTime(now), token };
}

/** The stored tokens, by name. */
export async function listTokens(db: Queries): Promise<Token[]> {
  return (await readTokens(db)).map(({ name, role, created_at }) => ({ name, role, createdAt: isoTime(created_at) }));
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
    return (await createToken(db, "admin", "admin")).token;
  } catch (error) {
    // Another server of this store was first.
    if (isTaskflowError(error) && error.kind === "conflict") return undefined;
    throw error;
  }
}

/** Whose token this is, if anyone's. */
export async function findCaller(db: Queries, token: string): Promise<Caller | undefined> {
  const given = digest(token);
  const fromEnvironment = process.env[ENVIRONMENT_TOKEN];
  if (fromEnvironment && timingSafeEqual(given, digest(fromEnvironment))) {
    return { name: ENVIRONMENT_TOKEN, role: "admin" };
  }
  return findToken(db, given.toString("hex"));
}

/** Opens the web app, signed in. A browser sends no fragment, so the token reaches no log. */
export function signInLink(url: string, token: string): string {
  return `${url}/#token=${token}`;
}
