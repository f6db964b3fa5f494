import type { Asset, AssetEvent } from "@taskflow/server/api/types";
import { Boxes } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi, usePages } from "../api/queries.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { matches, TextFilter } from "../components/filters.js";
import { DagLink, InstanceLink, RunLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { Table, type Column } from "../components/table.js";
import { NONE, RelativeTime, Time } from "../components/time.js";
import { useSearchFields } from "../lib/location.js";
import { placeUrl, withSearch } from "../lib/urls.js";

const assetUrl = ({ uri }: Asset): string => withSearch("/assets", { uri });
const dagLinks = (ids: string[]): ReactNode =>
  ids.length > 0 ? [...new Set(ids)].map((dagId) => <DagLink key={dagId} dagId={dagId} />) : NONE;

const ASSETS: Column<Asset>[] = [
  {
    title: "Asset",
    width: "2fr",
    cell: (asset) => (
      <Link className="link mono clip" href={assetUrl(asset)} title={asset.uri}>
        {asset.uri}
      </Link>
    ),
  },
  {
    title: "Updated by",
    width: "1fr",
    optional: true,
    cell: ({ producers }) => dagLinks(producers.map(({ dagId }) => dagId)),
  },
  { title: "Starts", width: "1fr", optional: true, cell: ({ consumers }) => dagLinks(consumers) },
  { title: "Last update", width: 90, cell: ({ lastEvent }) => <RelativeTime at={lastEvent?.createdAt} /> },
];

const UPDATES: Column<AssetEvent>[] = [
  { title: "Updated", width: 142, cell: ({ createdAt }) => <Time at={createdAt} /> },
  { title: "DAG", width: "1fr", cell: ({ dagId }) => <DagLink dagId={dagId} /> },
  { title: "Task", width: "1fr", cell: (event) => <InstanceLink place={event} /> },
  { title: "Run", width: "1fr", optional: true, cell: ({ runId }) => <RunLink runId={runId} /> },
];

function Updates({ uri, asset }: { uri: string; asset: Asset | undefined }): ReactNode {
  const events = usePages("listAssetEvents", { uri });
  const empty = (
    <Empty icon={Boxes} title="No updates yet">
      An asset is updated when a task that lists it in <code>outlets</code> succeeds.
    </Empty>
  );
  const summary = asset?.consumers.length ? (
    <span className="row wrap">Each update starts {dagLinks(asset.consumers)}</span>
  ) : (
    "No DAG is scheduled on this asset."
  );
  return (
    <Page title={uri} trail={[["Assets", "/assets"]]} summary={summary}>
      <Loaded query={events}>
        {(rows) => (
          <Table
            label="Updates"
            columns={UPDATES}
            rows={rows}
            rowKey={(event) => placeUrl(event, { at: event.createdAt })}
            href={placeUrl}
            onEnd={events.more}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}

/** The assets with the DAGs on either side of each, or the updates of one. */
export function AssetsPage(): ReactNode {
  const { uri, search } = useSearchFields();
  const assets = useApi("listAssets", {});
  if (uri !== undefined) return <Updates uri={uri} asset={assets.data?.items.find((asset) => asset.uri === uri)} />;
  const empty = search ? (
    <NoMatches things="assets" />
  ) : (
    <Empty icon={Boxes} title="No assets">
      Give a task <code>outlets</code>, and schedule another DAG on them.
    </Empty>
  );
  return (
    <Page title="Assets" summary="Data that one DAG updates and others are scheduled on.">
      <div className="toolbar">
        <TextFilter name="search" label="Search assets" />
      </div>
      <Loaded query={assets}>
        {({ items }) => (
          <Table
            label="Assets"
            columns={ASSETS}
            rows={items.filter(({ uri }) => matches(search, uri))}
            rowKey={assetUrl}
            href={assetUrl}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}
