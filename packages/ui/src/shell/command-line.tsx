import { Terminal } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useAction, useApi } from "../api/queries.js";
import { call, token } from "../api/session.js";
import { Button } from "../components/controls.js";
import { Empty } from "../components/feedback.js";
import { InputField } from "../components/field.js";
import { Page } from "../components/page.js";

/** Gives the token that `taskflow login` asks for. */
export function CommandLinePage(): ReactNode {
  const isSession = useApi("getStatus", {}).data?.token.session;
  const [shown, setShown] = useState<string>();
  const show = useAction(async () => setShown(isSession ? (await call("copySession", {})).token : token.get()));
  const action = shown ? (
    <InputField label="Token" value={shown} readOnly autoFocus onFocus={(event) => event.target.select()} />
  ) : (
    <Button className="primary" onClick={show.run}>
      Show a token
    </Button>
  );
  return (
    <Page title="Command line">
      <Empty icon={Terminal} title="Sign the command line in" action={action}>
        Paste the token where <code>taskflow login</code> asks for it, and give it to nobody: it acts in your name.
      </Empty>
    </Page>
  );
}
