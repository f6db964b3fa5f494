import type { Delivery, RunLink as Related, TaskState } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useAction, useApi, useMayOperate, usePages } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button } from "../components/controls.js";
import { Notice } from "../components/feedback.js";
import { InstanceLink, RunLink } from "../components/links.js";
import { Section } from "../components/page.js";
import { StateIcon } from "../components/state.js";
import { Clipped } from "../components/table.js";
import { instanceName, runUrl } from "../lib/urls.js";

/** A run, or with `taskId` one of its instances. */
interface Scope {
  runId: string;
  taskId?: string;
  map?: string | undefined;
}

const PAGE = 20;

function LinkedRun({ link: { kind, from, to }, outgoing }: { link: Related; outgoing: boolean }): ReactNode {
  const verb = kind === "triggered" ? "Triggered" : "Awaited";
  return outgoing ? (
    <li className="row nowrap">
      <StateIcon state={to.state} />
      {verb} <strong className="clip">{to.dagId}</strong>
      <RunLink runId={to.runId} />
    </li>
  ) : (
    <li className="row nowrap">
      {verb} by <strong className="clip">{from.dagId}</strong>
      <InstanceLink place={from} />
    </li>
  );
}

/** The runs that this one triggered or awaited, and those that did so to it. */
export function LinkedRuns(scope: Scope): ReactNode {
  const links = usePages("listLinks", { ...scope, limit: PAGE });
  if (!links.data?.length) return null;
  return (
    <Section title="Linked runs">
      <ul className="list">
        {links.data.map((link, index) => (
          <LinkedRun key={index} link={link} outgoing={link.from.runId === scope.runId} />
        ))}
      </ul>
      {links.partial && (
        <Button className="compact" onClick={links.more}>
          Show more
        </Button>
      )}
    </Section>
  );
}

const DELIVERY_STATES: Record<Delivery["state"], TaskState> = {
  pending: "queued",
  delivered: "success",
  failed: "failed",
};

function Resend(event: { runId: string; eventId?: string }): ReactNode {
  const resend = useAction(() => call("resendDeliveries", event));
  const dagId = useApi("getRun", { runId: event.runId, tasks: false }).data?.dagId;
  if (!useMayOperate(dagId)) return null;
  return (
    <Button className="compact" onClick={resend.run}>
      Send again
    </Button>
  );
}

/** Says that someone was not told of an event of this run. */
export function GivenUp({ runId }: { runId: string }): ReactNode {
  const [first, second] = useApi("listDeliveries", { runId, state: "failed", limit: 2 }).data?.items ?? [];
  if (!first) return null;
  return (
    <Notice tone="warning">
      <div className="row nowrap">
        <Link className="name" href={runUrl(runId, undefined, { view: "details" })}>
          {second ? "Alerts were" : "An alert was"} given up
        </Link>
        <Clipped className="muted" text={first.error?.message} />
        <span className="push" />
        <Resend runId={runId} />
      </div>
    </Notice>
  );
}

/** What was sent to callbacks, mail and listeners, and how that went. */
export function Deliveries(scope: Scope): ReactNode {
  const deliveries = usePages("listDeliveries", { ...scope, limit: PAGE });
  if (!deliveries.data?.length) return null;
  return (
    <Section title="Callbacks">
      <ul className="list">
        {deliveries.data.map(({ eventId, type, receiver, taskId, mapIndex, state, tries, error, giveUpAt }) => (
          <li key={`${eventId} ${receiver}`}>
            <div className="row nowrap">
              <StateIcon state={DELIVERY_STATES[state]} />
              <code>{type}</code>
              {receiver !== "callback" && <span className="tag">{receiver}</span>}
              {taskId && !scope.taskId && <span className="clip muted">{instanceName(taskId, mapIndex)}</span>}
              <span className="push muted">
                {state === "failed" ? "given up" : giveUpAt ? "will be tried again" : state}
                {tries > 1 && `, ${tries} tries`}
              </span>
              {state === "failed" && <Resend runId={scope.runId} eventId={eventId} />}
            </div>
            {error && <p className="muted list-note">{error.message}</p>}
          </li>
        ))}
      </ul>
      {deliveries.partial && (
        <Button className="compact" onClick={deliveries.more}>
          Show more
        </Button>
      )}
    </Section>
  );
}
