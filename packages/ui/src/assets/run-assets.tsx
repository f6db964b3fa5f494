import type { AssetEvent, AssetTrigger } from "@taskflow/server/api/types";
import { stringifyExactJson } from "@taskflow/server/client/transport";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { usePages, type Pages } from "../api/queries.js";
import { Button } from "../components/controls.js";
import { AssetLink } from "../components/links.js";
import { Section } from "../components/page.js";
import { StateIcon } from "../components/state.js";
import { Clipped } from "../components/table.js";
import { Time } from "../components/time.js";
import { instanceName, placeUrl, runUrl } from "../lib/urls.js";

const PAGE = 20;

/** Who made an update, leading to that instance. */
export function Producer({ update }: { update: AssetTrigger & Partial<AssetEvent> }): ReactNode {
  const { dagId, runId, taskId, mapIndex } = update;
  if (runId === null) return <span className="muted">the API</span>;
  return (
    <Link className="link clip" href={placeUrl({ runId, taskId, mapIndex })} title={runId}>
      {dagId}.{instanceName(taskId!, mapIndex)}
    </Link>
  );
}

/** The runs that an update started, each under its DAG's id. */
export function Started({ event }: { event: AssetEvent }): ReactNode {
  if (event.started.length === 0) return <span className="muted">no run</span>;
  return event.started.map(({ dagId, runId, state }) => (
    <Link key={runId} className="link row clip" href={runUrl(runId, null, { view: "details" })} title={runId}>
      <StateIcon state={state} />
      <span className="clip">{dagId}</span>
    </Link>
  ));
}

export function Metadata({ update: { metadata } }: { update: AssetTrigger }): ReactNode {
  return metadata !== null && <Clipped className="mono muted" text={stringifyExactJson(metadata)} />;
}

interface ListProps<Update> {
  title: string;
  updates: Pages<Update>;
  /** What follows an update's asset. */
  children: (update: Update) => ReactNode;
}

function UpdateList<Update extends AssetTrigger>({ title, updates, children }: ListProps<Update>): ReactNode {
  if (!updates.data?.length) return null;
  return (
    <Section title={title}>
      <ul className="list">
        {updates.data.map((update) => (
          <li key={update.eventId}>
            <div className="row wrap">
              <AssetLink uri={update.uri} />
              {children(update)}
            </div>
            <div className="row nowrap">
              <Metadata update={update} />
            </div>
          </li>
        ))}
      </ul>
      {updates.partial && (
        <Button className="compact" onClick={updates.more}>
          Show more
        </Button>
      )}
    </Section>
  );
}

/** The updates of assets that started a run. */
export function Triggers({ runId }: { runId: string }): ReactNode {
  return (
    <UpdateList title="Started by" updates={usePages("listTriggers", { runId, limit: PAGE }, { keep: false })}>
      {(update) => (
        <>
          for <Time at={update.logicalDate} /> by <Producer update={update} />
        </>
      )}
    </UpdateList>
  );
}

/** The updates of assets that a run made, with the runs that they started. */
export function RunUpdates({ runId }: { runId: string }): ReactNode {
  return (
    <UpdateList title="Updated assets" updates={usePages("listAssetEvents", { runId, limit: PAGE }, { keep: false })}>
      {(event) => (
        <>
          started <Started event={event} />
        </>
      )}
    </UpdateList>
  );
}
