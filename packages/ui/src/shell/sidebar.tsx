import type { Status } from "@taskflow/server/api/types";
import { describeGrants } from "@taskflow/server/client/roles";
import { LogOut, Menu, Monitor, Moon, Sun, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useAction, useAllowed, useApi } from "../api/queries.js";
import { signOut } from "../api/session.js";
import { IconButton, Segments } from "../components/controls.js";
import { theme, zone } from "../lib/preferences.js";
import { useStore } from "../lib/store.js";
import { focusView } from "./focus.js";
import { SECTIONS } from "./sections.js";

const THEMES = [
  ["system", "System theme", Monitor],
  ["light", "Light theme", Sun],
  ["dark", "Dark theme", Moon],
] as const;
const ZONES = [
  ["local", "Local time"],
  ["utc", "UTC"],
] as const;

function ApprovalCount(): ReactNode {
  const count = useApi("listApprovals", {}).data?.items.length;
  if (!count) return null;
  return (
    <span className="tag push" data-state="waiting">
      {count}
    </span>
  );
}

function Settings({ status }: { status: Status }): ReactNode {
  const leave = useAction(() => signOut(status.token.session));
  return (
    <div className="settings">
      <Segments label="Time zone" value={useStore(zone)} options={ZONES} onChange={zone.set} />
      <Segments label="Theme" value={useStore(theme)} options={THEMES} onChange={theme.set} />
      <div className="row account">
        <span className="lines">
          <span className="clip name">{status.token.name}</span>
          <span className="muted small">
            {describeGrants(status.token.grants)} · v{status.version}
          </span>
        </span>
        <IconButton className="push" icon={LogOut} label="Sign out" onClick={leave.run} />
      </div>
    </div>
  );
}

/** The navigation and the preferences. In a narrow window they fold behind a menu button. */
export function Sidebar({ status }: { status: Status }): ReactNode {
  const [open, setOpen] = useState(false);
  const seesAll = useAllowed("viewer");
  const here = `/${useLocation()[0].split("/")[1]}`.replace("/dags", "/");
  return (
    <div className="sidebar" data-open={open}>
      <div className="row brand">
        <Link href="/" className="row">
          <img src="favicon.svg" alt="" width={24} height={24} />
          Taskflow
        </Link>
        {status.mode === "dev" && (
          <span className="tag" data-tone="warning">
            dev
          </span>
        )}
        <IconButton
          className="push menu"
          icon={open ? X : Menu}
          label="Menu"
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        />
      </div>
      <nav aria-label="Main">
        {SECTIONS.map(({ title = "", pages }) => (
          <div key={title}>
            {title && <p className="nav-title">{title}</p>}
            {pages
              .filter(({ global }) => seesAll || !global)
              .map(({ path, title, icon: Icon }) => (
                <Link
                  key={path}
                  href={path}
                  aria-current={path === here ? "page" : undefined}
                  onClick={() => {
                    setOpen(false);
                    focusView();
                  }}
                >
                  <Icon />
                  {title}
                  {path === "/approvals" && <ApprovalCount />}
                </Link>
              ))}
          </div>
        ))}
      </nav>
      <Settings status={status} />
    </div>
  );
}
