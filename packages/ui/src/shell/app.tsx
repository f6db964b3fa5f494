import { Compass } from "lucide-react";
import { useEffect, type ReactNode } from "react";
import { Link, Route, Router, Switch } from "wouter";
import { usePathname } from "wouter/use-browser-location";
import { followEvents } from "../api/live.js";
import { useApi } from "../api/queries.js";
import { token } from "../api/session.js";
import { closeDialog, DialogHost } from "../components/dialog.js";
import { Empty, Loaded } from "../components/feedback.js";
import { Toaster } from "../components/toast.js";
import { DagPage } from "../dags/dag-page.js";
import { useRawLocation } from "../lib/location.js";
import { withPrefix } from "../lib/prefix.js";
import { useStore } from "../lib/store.js";
import { RunPage } from "../runs/run-page.js";
import { Banners } from "./banners.js";
import { Boundary } from "./boundary.js";
import { CommandLinePage } from "./command-line.js";
import { focusView } from "./focus.js";
import { SECTIONS } from "./sections.js";
import { Sidebar } from "./sidebar.js";
import { SignIn } from "./sign-in.js";

function Views(): ReactNode {
  return (
    <Switch>
      <Route path="/dags/:dagId" component={DagPage} />
      <Route path={/^\/runs\/(?<runId>[^/]+)(?:\/tasks\/(?<taskId>[^/]+))?\/?$/} component={RunPage} />
      <Route path="/command-line" component={CommandLinePage} />
      {SECTIONS.flatMap(({ pages }) => pages).map(({ path, view }) => (
        <Route key={path} path={path} component={view} />
      ))}
      <Route>
        <Empty
          icon={Compass}
          title="There is no page here"
          action={
            <Link className="button" href="/">
              Go to the DAGs
            </Link>
          }
        />
      </Route>
    </Switch>
  );
}

function SignedIn({ token }: { token: string }): ReactNode {
  const status = useApi("getStatus", {});
  const path = usePathname();
  useEffect(() => followEvents(token), [token]);
  return (
    <div className="app">
      <Loaded query={status}>
        {(status) => (
          <>
            <button type="button" className="button skip" onClick={focusView}>
              Skip to the content
            </button>
            <Sidebar status={status} />
            <main tabIndex={-1}>
              <Banners status={status} />
              <Boundary path={path}>
                <Views />
              </Boundary>
            </main>
          </>
        )}
      </Loaded>
      <Toaster />
    </div>
  );
}

/** The whole web app. */
export function App(): ReactNode {
  const current = useStore(token);
  const path = usePathname();
  useEffect(() => closeDialog, [path]);
  return (
    <Router hook={useRawLocation} hrefs={withPrefix}>
      {current ? <SignedIn key={current} token={current} /> : <SignIn />}
      <DialogHost />
    </Router>
  );
}
