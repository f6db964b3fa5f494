import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { apiQuery, useAction } from "../api/queries.js";
import { signIn, signInProblem, startSignIn } from "../api/session.js";
import { Button } from "../components/controls.js";
import { textOf } from "../components/dialog.js";
import { InputField } from "../components/field.js";
import { useStore } from "../lib/store.js";

const RETRY_MS = 1000;

/** Offers the provider, and asks for a token. The address stays as it is, so a link from an alert still leads where it should. */
export function SignIn(): ReactNode {
  const problem = useStore(signInProblem);
  const { data, error } = useQuery({
    ...apiQuery("getSignIn", {}),
    refetchInterval: ({ state }) => state.status === "error" && RETRY_MS,
  });
  const provider = data?.provider;
  const start = useAction(startSignIn);
  return (
    <main className="sign-in">
      <form className="stack" action={(form) => signIn(textOf(form, "token").trim())}>
        <img src="favicon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Taskflow</h1>
        {(error ?? problem) && (
          <p role="alert" className="field-error">
            {error?.message ?? problem}
          </p>
        )}
        {provider && (
          <Button className="primary" onClick={start.run}>
            Sign in with your account
          </Button>
        )}
        <p className="muted">
          {provider ? "Or paste a token." : "Open the link that the server printed when it started, or paste a token."}{" "}
          <code>taskflow tokens create NAME</code> makes a new one.
        </p>
        <InputField label="Token" name="token" type="password" required autoFocus autoComplete="current-password" />
        <Button type="submit" className={provider ? undefined : "primary"}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
