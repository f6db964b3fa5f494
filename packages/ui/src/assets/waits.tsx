import type { AssetWait } from "@taskflow/server/api/types";
import { Boxes } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi, usePages } from "../api/queries.js";
import { Empty, Loaded } from "../components/feedback.js";
import { AssetLink } from "../components/links.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { NONE, Time } from "../components/time.js";
import { dagUrl } from "../lib/urls.js";

const NO_WAITS = "No date that has an update lacks its run.";

const assetLinks = (uris: string[]): ReactNode =>
  uris.length > 0 ? uris.map((uri) => <AssetLink key={uri} uri={uri} />) : NONE;

const WAITS: Column<AssetWait>[] = [
  { title: "Run", width: 150, cell: ({ logicalDate }) => (logicalDate ? <Time at={logicalDate} /> : "Next") },
  { title: "Has", width: "1fr", optional: true, cell: ({ updated }) => assetLinks(updated) },
  { title: "Lacks", width: "1fr", optional: true, cell: ({ missing }) => assetLinks(missing) },
  { title: "Status", width: "2fr", cell: ({ text }) => <Clipped text={text} /> },
];

/** What a DAG's next run, or that of each date, still waits for. */
export function AssetWaits({ dagId }: { dagId: string }): ReactNode {
  const waits = usePages("listAssetWaits", { dagId });
  const empty = (
    <Empty icon={Boxes} title="Nothing waits">
      {NO_WAITS}
    </Empty>
  );
  return (
    <Loaded query={waits}>
      {(rows) => <Table label="Waiting runs" columns={WAITS} rows={rows} onEnd={waits.more} empty={empty} />}
    </Loaded>
  );
}

/** A DAG that is scheduled on an asset, with the latest of its waits. */
export function Consumer({ dagId }: { dagId: string }): ReactNode {
  const waits = useApi("listAssetWaits", { dagId, limit: 2 }).data;
  const [wait, ...others] = waits?.items ?? [];
  return (
    <li className="row nowrap">
      <Link className="name clip" href={dagUrl(dagId, { view: "assets" })}>
        {dagId}
      </Link>
      {wait?.logicalDate && <Time at={wait.logicalDate} />}
      <Clipped className="muted" text={waits && (wait?.text ?? NO_WAITS)} />
      {others.length > 0 && <span className="tag">and earlier dates</span>}
    </li>
  );
}
