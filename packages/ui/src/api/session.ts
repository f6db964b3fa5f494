import type { Input, Operation, Output } from "@taskflow/server/api/types";
import { inPlainWords } from "@taskflow/server/client/plain-words";
import { createTransport, TaskflowApiError } from "@taskflow/server/client/transport";
import { toast } from "../components/toast.js";
import { appPath, navigate, PREFIX } from "../lib/prefix.js";
import { createStore, savedStore } from "../lib/store.js";

/** The token that every call carries; empty when signed out. */
export const token = savedStore<string>("token", "");

/** Changes when someone signs out in any tab, and not when a token merely ends. */
export const signedOutAt = savedStore<string>("signedOutAt", "");

/** Why the last sign-in failed or ended. */
export const signInProblem = createStore<string | undefined>(undefined);

/** Where the provider sends the browser back to. */
export const CALLBACK_PATH = "/sign-in/callback";
const STARTED = "taskflow.signIn";

/** Starts to use a token. One that a header cannot carry, as from a mangled link, is refused here. */
export function signIn(given: string): void {
  const sendable = /^[ -~]+$/.test(given);
  signInProblem.set(sendable ? undefined : "The server does not know that token. Part of it may be missing.");
  token.set(sendable ? given : "");
}

/**
 * Signs in with the token of a `#token=...` link, and takes it out of the address bar and the history. A session that
 * exists gives way only to a token that the server accepts.
 */
export async function takeTokenFromLink(): Promise<void> {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (given === token.get()) return;
  try {
    if (token.get() !== "") await createTransport(PREFIX, given).call("getStatus", {});
    signIn(given);
  } catch {
    toast("The server did not accept the link's token, so you stay signed in as before.", "bad");
  }
}

/** Leaves for the provider's page. */
export async function startSignIn(): Promise<void> {
  try {
    const { url, verifier } = await call("startSignIn", {});
    sessionStorage.setItem(STARTED, JSON.stringify({ verifier, from: appPath() + location.search }));
    location.assign(url);
  } catch (error) {
    signInProblem.set((error as Error).message);
  }
}

/** Signs in with the provider's answer in the address, and goes on to the page where the sign-in started. */
export async function finishSignIn(): Promise<void> {
  const { verifier = "", from = "/" } = JSON.parse(sessionStorage.getItem(STARTED) ?? "{}") as Record<string, string>;
  const query = location.search;
  sessionStorage.removeItem(STARTED);
  // A path that starts with two slashes would name another host.
  navigate(from.replace(/^\/+/, "/"), { replace: true });
  try {
    signIn((await call("finishSignIn", { query, verifier })).token);
  } catch (error) {
    signInProblem.set((error as Error).message.replaceAll("`", ""));
  }
}

/** Forgets the token, once the server has ended its session. */
export async function signOut(isSession: boolean): Promise<void> {
  if (isSession) await call("signOut", {});
  signInProblem.set(undefined);
  signedOutAt.set(String(Date.now()));
  token.set("");
}

/** Calls an operation of the API as the signed-in user. */
export async function call<Name extends Operation>(
  name: Name,
  input: Input<Name>,
  signal?: AbortSignal,
): Promise<Output<Name>> {
  const used = token.get();
  try {
    return await createTransport(PREFIX, used).call(name, input, signal);
  } catch (error) {
    if (error instanceof TypeError)
      throw new Error("The server does not answer. Check that it is running.", { cause: error });
    // A call that was aborted may lack the server's reason, so the next one reports the refusal.
    const isRefused = error instanceof TaskflowApiError && [401, 429].includes(error.status) && !signal?.aborted;
    if (isRefused && used !== "" && used === token.get()) {
      signInProblem.set(error.message.replaceAll("`", ""));
      token.set("");
    }
    throw error instanceof TaskflowApiError ? plainRefusal(error) : error;
  }
}

/** The server passes on what a DAG's own schema says of params or an answer. A form shows that in plain words too. */
function plainRefusal({ status, message, issues }: TaskflowApiError): TaskflowApiError {
  const plain = issues.map((issue) => ({ field: issue.field, message: inPlainWords(issue.message) }));
  const text = issues.reduce((text, issue, index) => text.replace(issue.message, () => plain[index]!.message), message);
  return new TaskflowApiError(status, text, plain);
}
