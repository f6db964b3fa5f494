import type { ReactNode } from "react";
import { signIn, tokenRefused } from "../api/session.js";
import { Button } from "../components/controls.js";
import { textOf } from "../components/dialog.js";
import { InputField } from "../components/field.js";
import { useStore } from "../lib/store.js";

/** Asks for a token. The address stays as it is, so a link from an alert still leads where it should. */
export function SignIn(): ReactNode {
  const refused = useStore(tokenRefused);
  return (
    <main className="sign-in">
      <form className="stack" action={(form) => signIn(textOf(form, "token").trim())}>
        <img src="/favicon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Taskflow</h1>
        <p className="muted">
          Open the link that the server printed when it started, or paste a token.{" "}
          <code>taskflow tokens create NAME</code> makes a new one.
        </p>
        <InputField
          label="Token"
          name="token"
          type="password"
          required

          autoFocus
          autoComplete="current-password"
          error={refused ? "The server does not know that token. It may have been revoked." : undefined}
        />
        <Button type="submit" className="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}
