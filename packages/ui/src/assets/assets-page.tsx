import type { Asset, AssetEvent } from "@taskflow/server/api/types";
import { Boxes } from "lucide-react";
import type { ReactNode } from "react";
import { useApi, usePages } from "../api/queries.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { matches, TextFilter } from "../components/filters.js";
import { Lazy } from "../components/lazy.js";
import { AssetLink, DagLink } from "../components/links.js";
import { Page, Section, Tabs } from "../components/page.js";
import { Table, type Column } from "../components/table.js";
import { NONE, RelativeTime, Time } from "../components/time.js";
import { oneOf, useSearchFields } from "../lib/location.js";
import { assetUrl, withSearch } from "../lib/urls.js";
import { Metadata, Producer, Started } from "./run-assets.js";
import { Consumer } from "./waits.js";

/** An asset's page says what this many of its DAGs wait for. Its lineage shows them all. */
const MOST_CONSUMERS = 8;

const dagLinks = (ids: string[]): ReactNode =>
  ids.length > 0 ? [...new Set(ids)].map((dagId) => <DagLink key={dagId} dagId={dagId} />) : NONE;

const ASSETS: Column<Asset>[] = [
  { title: "Asset", width: "2fr", cell: ({ uri }) => <AssetLink uri={uri} /> },
  {
    title: "Updated by",
    width: "1fr",
    optional: true,
    cell: ({ producers }) => dagLinks(producers.map(({ dagId }) => dagId)),
  },
  {
    title: "Read by",
    width: "1fr",
    optional: true,
    cell: ({ readers }) => dagLinks(readers.map(({ dagId }) => dagId)),
  },
  { title: "Scheduled on it", width: "1fr", optional: true, cell: ({ consumers }) => dagLinks(consumers) },
  { title: "Last update", width: 90, cell: ({ lastEvent }) => <RelativeTime at={lastEvent?.createdAt} /> },
];

const UPDATES: Column<AssetEvent>[] = [
  { title: "Updated", width: 142, cell: ({ createdAt }) => <Time at={createdAt} /> },
  { title: "Logical date", width: 142, optional: true, cell: ({ logicalDate }) => <Time at={logicalDate} /> },
  { title: "By", width: "1fr", cell: (event) => <Producer update={event} /> },
  { title: "Metadata", width: "1fr", optional: true, cell: (event) => <Metadata update={event} /> },
  { title: "Started", width: "1fr", cell: (event) => <Started event={event} /> },
];

const NO_ASSETS = (
  <Empty icon={Boxes} title="No assets">
    Give a task <code>outlets</code>, and schedule another DAG on them.
  </Empty>
);

function Lineage({ uri }: { uri: string | undefined }): ReactNode {
  const query = useApi("getLineage", { uri });
  return (
    <Lazy name="lineageView" load={() => import("../graph/lineage-view.js")}>
      {({ LineageView }) => (
        <Loaded query={query}>
          {(lineage) => (lineage.nodes.length > 0 ? <LineageView lineage={lineage} uri={uri} /> : NO_ASSETS)}
        </Loaded>
      )}
    </Lazy>
  );
}

function Updates({ uri }: { uri: string }): ReactNode {
  const events = usePages("listAssetEvents", { uri }, { keep: false });
  const consumers = useApi("getLineage", { uri }).data?.edges.flatMap(({ from, to, kind }) =>
    from === `asset:${uri}` && kind === "schedule" ? to.slice("dag:".length) : [],
  );
  const empty = (
    <Empty icon={Boxes} title="No updates yet">
      An asset is updated when a task that lists it in <code>outlets</code> succeeds, or through the API.
    </Empty>
  );
  return (
    <>
      <div className="padded">
        <Section title="Scheduled on it">
          <ul className="list">
            {consumers?.slice(0, MOST_CONSUMERS).map((dagId) => (
              <Consumer key={dagId} dagId={dagId} />
            ))}
            {consumers?.length === 0 && <li className="muted">No DAG is scheduled on this asset.</li>}
            {consumers && consumers.length > MOST_CONSUMERS && (
              <li className="muted">The lineage shows {consumers.length - MOST_CONSUMERS} more.</li>
            )}
          </ul>
        </Section>
      </div>
      <Loaded query={events}>
        {(rows) => (
          <Table
            label="Updates"
            columns={UPDATES}
            rows={rows}
            rowKey={({ eventId }) => String(eventId)}
            onEnd={events.more}
            empty={empty}
          />
        )}
      </Loaded>
    </>
  );
}

function AssetList(): ReactNode {
  const { search } = useSearchFields();
  const assets = useApi("listAssets", {});
  return (
    <>
      <div className="toolbar">
        <TextFilter name="search" label="Search assets" />
      </div>
      <Loaded query={assets}>
        {({ items }) => (
          <Table
            label="Assets"
            columns={ASSETS}
            rows={items.filter(({ uri }) => matches(search, uri))}
            rowKey={({ uri }) => uri}
            href={({ uri }) => assetUrl(uri)}
            empty={search ? <NoMatches things="assets" /> : NO_ASSETS}
          />
        )}
      </Loaded>
    </>
  );
}

/** All assets or, with `uri`, the updates of one: as a list, or as the lineage graph. */
export function AssetsPage(): ReactNode {
  const { uri, ...fields } = useSearchFields();
  const view = oneOf(fields.view, ["list", "lineage"]);
  const isOne = uri !== undefined;
  return (
    <Page
      title={uri ?? "Assets"}
      trail={isOne ? [["Assets", "/assets"]] : []}
      summary={!isOne && "Data that DAGs update, read and are scheduled on."}
    >
      <Tabs
        label="Assets"
        tabs={{ list: isOne ? "Updates" : "List", lineage: "Lineage" }}
        current={view}
        href={(view) => withSearch("/assets", { uri, view: view === "list" ? undefined : view })}
      />
      {view === "lineage" ? <Lineage uri={uri} /> : isOne ? <Updates uri={uri} /> : <AssetList />}
    </Page>
  );
}
