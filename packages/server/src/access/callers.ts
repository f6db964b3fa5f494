/** Who is calling: the holder of an API token, or a person with a session. */
import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { findSession, findToken, parsed, type Store } from "@taskflow/runtime/api";
import type { SignInManifest } from "@taskflow/sdk/manifest";
import type { Grant } from "@taskflow/sdk/roles";

export interface Caller {
  name: string;
  grants: readonly Grant[];
  /** When the token or the session stops working. */
  expiresAt?: number | undefined;
  /** For a person who signed in through the provider. */
  session?: { hash: string; issuer: string; groups: readonly string[] };
  /** For a command that has opened the store itself, which no permission could hold back. */
  local?: true;
}

/** The environment variable that holds an admin token, and that token's name. */
export const ENVIRONMENT_TOKEN = "TASKFLOW_TOKEN";

const SESSION_PREFIX = "tfs_";

/** A token is 256 random bits, so a plain hash is all that the store needs to keep. */
export function hashOf(token: string): string {
  return hash("sha256", token);
}

export function newToken(kind: "token" | "session"): string {
  return (kind === "session" ? SESSION_PREFIX : "tf_") + randomBytes(32).toString("base64url");
}

/** What the config gives to the members of these groups. */
export function grantsOfGroups({ roles }: SignInManifest, groups: readonly string[]): Grant[] {
  return groups.flatMap((group) => (Object.hasOwn(roles, group) ? roles[group]! : []));
}

/** Whose token this is, if anyone's. A session has the roles that the current build gives to its groups. */
export async function findCaller(store: Store, token: string): Promise<Caller | undefined> {
  const given = hashOf(token);
  const fromEnvironment = process.env[ENVIRONMENT_TOKEN];
  if (fromEnvironment && timingSafeEqual(Buffer.from(given), Buffer.from(hashOf(fromEnvironment)))) {
    return { name: ENVIRONMENT_TOKEN, grants: [{ role: "admin" }] };
  }
  if (token.startsWith(SESSION_PREFIX)) return findPerson(store, given);
  const row = await findToken(store.db, given);
  if (!row) return undefined;
  const grants = [{ role: row.role, tags: parsed<string[]>(row.tags) ?? undefined }];
  return { name: row.name, grants, expiresAt: row.expires_at ?? undefined };
}

async function findPerson(store: Store, given: string): Promise<Caller | undefined> {
  const row = await findSession(store.db, given);
  const signIn = row && (await store.builds.current())?.config.signIn;
  if (!row || signIn?.issuer !== row.issuer) return undefined;
  const groups = JSON.parse(row.group_names) as string[];
  const grants = grantsOfGroups(signIn, groups);
  if (grants.length === 0) return undefined;
  return { name: row.name, grants, expiresAt: row.expires_at, session: { hash: given, issuer: row.issuer, groups } };
}
