import { deleteSession, insertSession, isoTime, listAudit, type Store } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { SignInManifest } from "@taskflow/sdk/manifest";
import { recordChange } from "../access/audit.js";
import { grantsOfGroups, hashOf, newToken } from "../access/callers.js";
import { createToken, listTokens, revokeToken } from "../access/tokens.js";
import type { accessRoutes } from "../api/access-routes.js";
import type { Output } from "../api/types.js";
import type { Call, Handlers } from "../service.js";

const SESSION_MS = 12 * 3_600_000;

const callbackUrl = ({ address }: Call): string => `${address()}/sign-in/callback`;

async function signInConfig(store: Store): Promise<SignInManifest> {
  const signIn = (await store.builds.current())?.config.signIn;
  if (signIn) return signIn;
  throw new TaskflowError("conflict", "The config has no `signIn`, so sign in with a token.");
}

async function openSession(
  { db }: Store,
  { name, issuer, groups }: { name: string; issuer: string; groups: readonly string[] },
  expiresAt: number,
): Promise<Output<"finishSignIn">> {
  const token = newToken("session");
  await insertSession(db, hashOf(token), { name, issuer, group_names: JSON.stringify(groups), expires_at: expiresAt });
  return { token, name, expiresAt: isoTime(expiresAt) };
}

export const accessHandlers: Handlers<typeof accessRoutes> = {
  getSignIn: async (_, { store }) => ({ provider: (await store.builds.current())?.config.signIn !== undefined }),
  async startSignIn(_, call) {
    const signIn = await signInConfig(call.store);
    return (await import("../access/provider.js")).startSignIn(signIn, callbackUrl(call));
  },
  async finishSignIn({ query, verifier }, call) {
    const { store } = call;
    const signIn = await signInConfig(store);
    const returnedTo = Object.assign(new URL(callbackUrl(call)), { search: query });
    const person = await (await import("../access/provider.js")).finishSignIn(signIn, returnedTo, verifier);
    if (grantsOfGroups(signIn, person.groups).length === 0) {
      const groups = person.groups.length > 0 ? `the groups ${person.groups.join(", ")}` : "no groups";
      throw new TaskflowError(
        "forbidden",
        `${person.name} has no role here. The provider names ${groups}. Ask an admin to add one of yours to \`signIn.roles\`.`,
      );
    }
    await recordChange(store.db, { token: person.name, action: "signIn", target: signIn.issuer, detail: {} });
    return openSession(store, { ...person, issuer: signIn.issuer }, Date.now() + (signIn.sessionLength ?? SESSION_MS));
  },
  async copySession(_, { store, caller: { name, session, expiresAt } }) {
    if (!session) throw new TaskflowError("conflict", "An API token has no session. Use the token itself.");
    return openSession(store, { name, ...session }, expiresAt!);
  },
  async signOut(_, { store, caller }) {
    if (caller.session) await deleteSession(store.db, caller.session.hash);
    return { ok: true };
  },

  listTokens: async (_, { store }) => ({ items: await listTokens(store.db) }),
  createToken: ({ role, ...token }, { store }) =>
    createToken(store.db, { ...token, role: role === "read" ? "viewer" : role }),
  revokeToken: ({ name }, { store }) => revokeToken(store.db, name).then(() => ({ ok: true })),
  listAudit: (filter, { store }) => listAudit(store.db, filter),
};
