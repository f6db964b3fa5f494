import type { AuditEntry } from "@taskflow/server/api/types";
import { ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { usePages } from "../api/queries.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { TextFilter } from "../components/filters.js";
import { Page } from "../components/page.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Time } from "../components/time.js";
import { useSearchFields } from "../lib/location.js";

const COLUMNS: Column<AuditEntry>[] = [
  { title: "Time", width: 142, cell: ({ at }) => <Time at={at} /> },
  { title: "Token", width: "1fr", cell: ({ token }) => <Clipped text={token} /> },
  { title: "Action", width: "1.4fr", cell: ({ action }) => <Clipped className="name" text={action} /> },
  { title: "Target", width: "3fr", optional: true, cell: ({ target }) => <Clipped className="mono" text={target} /> },
  {
    title: "Detail",
    width: "2.4fr",
    optional: true,
    cell: ({ detail }) =>
      Object.keys(detail).length > 0 && <Clipped className="mono muted" text={JSON.stringify(detail)} />,
  },
];

/** The changes made through the API, and so through this app. */
export function AuditPage(): ReactNode {
  const { by, action } = useSearchFields();
  const entries = usePages("listAudit", { token: by, action });
  const empty =
    (by ?? action) ? (
      <NoMatches things="changes" />
    ) : (
      <Empty icon={ScrollText} title="No changes yet">
        Triggers, clears and edits appear here with the token that made them.
      </Empty>
    );
  return (
    <Page title="Audit log" summary="Every change made here or through the API.">
      <div className="toolbar">
        <TextFilter name="by" label="Token name" />
        <TextFilter name="action" label="Action, such as clearTask" />
      </div>
      <Loaded query={entries}>
        {(rows) => <Table label="Audit log" columns={COLUMNS} rows={rows} onEnd={entries.more} empty={empty} />}
      </Loaded>
    </Page>
  );
}
