import type { Status } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link, useRoute } from "wouter";
import { connected, failing } from "../api/live.js";
import { Notice } from "../components/feedback.js";
import { useStore } from "../lib/store.js";

/** What is wrong with the server, above every view. The DAG list shows the build errors in full. */
export function Banners({ status }: { status: Status }): ReactNode {
  const live = useStore(connected);
  const [failed] = useStore(failing);
  const [onDagList] = useRoute("/");
  return (
    <div className="banners">
      {!live && <Notice tone="warning">The server does not answer, so this may be out of date. Reconnecting…</Notice>}
      {live && failed && (
        <Notice tone="warning">This may be out of date. {failed.state.error?.message} Trying again…</Notice>
      )}
      {live && status.draining && <Notice tone="warning">The server is stopping once its running tasks end.</Notice>}
      {status.buildErrors && !onDagList && (
        <Notice tone="bad">
          The latest edit did not build.{" "}
          <Link className="link" href="/">
            See the errors
          </Link>
        </Notice>
      )}
    </div>
  );
}
