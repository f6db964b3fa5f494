import type { Input, Operation, Output } from "@taskflow/server/api/types";
import { createTransport, TaskflowApiError } from "@taskflow/server/client/transport";
import { toast } from "../components/toast.js";
import { createStore, savedStore } from "../lib/store.js";

/** The token that every call carries; empty when signed out. */
export const token = savedStore<string>("token", "");

/** Whether the server turned the last token down, which signs the user out. */
export const tokenRefused = createStore(false);

/** Starts to use a token. One that a header cannot carry, as from a mangled link, is refused here. */
export function signIn(given: string): void {
  const sendable = /^[ -~]+$/.test(given);
  tokenRefused.set(!sendable);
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
    if (token.get() !== "") await createTransport("", given).call("getStatus", {});
    signIn(given);
  } catch {
    toast("The server did not accept the link's token, so you stay signed in as before.", "bad");
  }
}

/** Calls an operation of the API as the signed-in user. */
export async function call<Name extends Operation>(
  name: Name,
  input: Input<Name>,
  signal?: AbortSignal,
): Promise<Output<Name>> {
  const used = token.get();
  try {
    return await createTransport("", used).call(name, input, signal);
  } catch (error) {
    if (error instanceof TypeError)
      throw new Error("The server does not answer. Check that it is running.", { cause: error });
    if (error instanceof TaskflowApiError && error.status === 401 && used === token.get()) {
      tokenRefused.set(true);
      token.set("");
    }
    throw error;
  }
}
