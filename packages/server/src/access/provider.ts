/**
 * Sign-in through OpenID Connect: the code flow with PKCE. The browser keeps one secret for the length of a sign-in, the
 * PKCE verifier. The state and the nonce are hashes of it, so the server keeps nothing and any server can finish.
 */
import { hash } from "node:crypto";
import { connectionFailure, messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { SignInManifest } from "@taskflow/sdk/manifest";
import * as openid from "openid-client";

const TIMEOUT_SECONDS = 10;

type Claims = Record<string, unknown>;

const derived = (purpose: "state" | "nonce", verifier: string): string =>
  hash("sha256", `${purpose} ${verifier}`, "base64url");

function reasonOf(error: unknown): string {
  const answer = error as { error?: unknown; error_description?: string; cause?: unknown };
  if (typeof answer.error === "string") return [answer.error, answer.error_description].filter(Boolean).join(": ");
  return answer.cause instanceof Error ? connectionFailure(answer.cause) : messageOf(error);
}

async function discover({ issuer, clientId }: SignInManifest): Promise<openid.Configuration> {
  const secret = process.env.TASKFLOW_CLIENT_SECRET;
  // The config allows plain HTTP only for a provider on this machine.
  const execute = issuer.startsWith("http://") ? [openid.allowInsecureRequests] : [];
  // Basic is the standard's default, and some providers take only the other.
  const authenticate: openid.ClientAuth = (server, ...request) => {
    const hasBasic = server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") ?? true;
    (!secret ? openid.None() : hasBasic ? openid.ClientSecretBasic(secret) : openid.ClientSecretPost(secret))(
      server,
      ...request,
    );
  };
  try {
    return await openid.discovery(new URL(issuer), clientId, undefined, authenticate, {
      execute,
      timeout: TIMEOUT_SECONDS,
    });
  } catch (error) {
    throw new TaskflowError(
      "failed",
      `The sign-in provider at ${issuer} does not answer as it should: ${reasonOf(error)}. Try again later, or use a token.`,
    );
  }
}

/** Where to send the browser, and the secret that it must bring back. */
export async function startSignIn(
  signIn: SignInManifest,
  callbackUrl: string,
): Promise<{ url: string; verifier: string }> {
  const provider = await discover(signIn);
  const hasGroups = provider.serverMetadata().scopes_supported?.includes("groups");
  const { scopes = ["email", "profile", ...(hasGroups ? ["groups"] : [])] } = signIn;
  const verifier = openid.randomPKCECodeVerifier();
  const url = openid.buildAuthorizationUrl(provider, {
    redirect_uri: callbackUrl,
    scope: [...new Set(["openid", ...scopes])].join(" "),
    state: derived("state", verifier),
    nonce: derived("nonce", verifier),
    code_challenge: await openid.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
  });
  return { url: url.href, verifier };
}

/** A claim by its whole name, which may be a URL, or else by the parts between its dots. */
function claimOf(claims: Claims, name: string): unknown {
  return claims[name] ?? name.split(".").reduce<unknown>((value, key) => (value as Claims | undefined)?.[key], claims);
}

/** Who has signed in, given the address to which the provider sent the browser back. */
export async function finishSignIn(
  signIn: SignInManifest,
  returnedTo: URL,
  verifier: string,
): Promise<{ name: string; groups: string[] }> {
  const { nameClaim = "email", groupsClaim = "groups" } = signIn;
  const expectedState = derived("state", verifier);
  if (returnedTo.searchParams.get("state") !== expectedState)
    throw new TaskflowError("forbidden", "This sign-in was not started in this tab. Sign in again.");
  const provider = await discover(signIn);
  let claims: Claims;
  try {
    const checks = { pkceCodeVerifier: verifier, expectedState, expectedNonce: derived("nonce", verifier) };
    const tokens = await openid.authorizationCodeGrant(provider, returnedTo, checks);
    claims = tokens.claims()!;
    const lacksClaims = [nameClaim, groupsClaim].some((name) => claimOf(claims, name) === undefined);
    if (lacksClaims && provider.serverMetadata().userinfo_endpoint)
      claims = { ...(await openid.fetchUserInfo(provider, tokens.access_token, claims.sub as string)), ...claims };
  } catch (error) {
    throw new TaskflowError(
      "forbidden",
      `The provider did not confirm the sign-in (${reasonOf(error)}). Sign in again.`,
    );
  }
  // Anyone can claim an address that the provider has not verified, and with it another's approvals.
  const name =
    nameClaim === "email" && String(claims.email_verified) === "false" ? undefined : claimOf(claims, nameClaim);
  return {
    name: typeof name === "string" && name !== "" ? name : (claims.sub as string),
    groups: [claimOf(claims, groupsClaim)].flat().filter((group) => typeof group === "string"),
  };
}
