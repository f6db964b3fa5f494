import type { AuditEntry, MapIndex, Operation } from "@taskflow/server/api/types";
import { ENDPOINTS } from "@taskflow/server/client/endpoints";
import { ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { usePages } from "../api/queries.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { TextFilter } from "../components/filters.js";
import { DagLink, InstanceLink, RunLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Time } from "../components/time.js";
import { useSearchFields } from "../lib/location.js";

/** `clearTask` as `Clear task`. */
function inWords(name: string): string {
  const words = name.replaceAll(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replace(/\bdag\b/, "DAG");
  return words[0]!.toUpperCase() + words.slice(1);
}

/** The ids and names in the path that was called, by their names in the operation's own path. */
function pathFields({ action, target }: AuditEntry): Record<string, string> {
  const template = ENDPOINTS[action as Operation]?.split("/").slice(1) ?? [];
  const parts = target.split("/").slice(-template.length);
  // The path is recorded half decoded, so a `%` may stand for itself.
  const decode = (part = ""): string =>
    part.replaceAll(/(%[\dA-F]{2})+/gi, (code) => new URLSearchParams(`=${code}`).get("")!);
  return Object.fromEntries(
    template.flatMap((name, at) => (name.startsWith("{") ? [[name.slice(1, -1), decode(parts[at])]] : [])),
  );
}

function Target({ entry }: { entry: AuditEntry }): ReactNode {
  const { mapIndex, ...detail } = entry.detail as Record<string, string | undefined> & { mapIndex?: MapIndex };
  const { dagId, runId, taskId, name, key, id, backfillId } = { ...detail, ...pathFields(entry) };
  return (
    <>
      {dagId && <DagLink dagId={dagId} />}
      {runId && taskId && <InstanceLink place={{ runId, taskId, mapIndex }} />}
      {runId && <RunLink runId={runId} />}
      <Clipped className="name" text={name ?? key ?? id ?? backfillId} />
    </>
  );
}

/** What `Target` shows, or what tells a reader nothing. */
const NOT_DETAILS = new Set(["runId", "taskId", "mapIndex", "name", "idempotencyKey"]);

function describeDetail({ detail }: AuditEntry): string {
  const facts = Object.entries(detail).filter(([name]) => !NOT_DETAILS.has(name));
  const text = (value: unknown): string =>
    typeof value === "boolean" ? (value ? "yes" : "no") : [value].flat().join(", ");
  return facts.map(([name, value]) => `${inWords(name)}: ${text(value)}`).join(" · ");
}

const COLUMNS: Column<AuditEntry>[] = [
  { title: "Time", width: 142, optional: true, cell: ({ at }) => <Time at={at} /> },
  { title: "Who", width: "1.2fr", optional: true, cell: ({ token }) => <Clipped text={token} /> },
  {
    title: "Action",
    width: 110,
    cell: ({ action }) => (
      <span className="name clip" title={action}>
        {inWords(action)}
      </span>
    ),
  },
  { title: "Of", width: "2.6fr", cell: (entry) => <Target entry={entry} /> },
  {
    title: "Detail",
    width: "2.4fr",
    optional: true,
    cell: (entry) => <Clipped className="muted" text={describeDetail(entry)} />,
  },
];

/** The changes that people and programs made. */
export function AuditPage(): ReactNode {
  const { search, by, action } = useSearchFields();
  const entries = usePages("listAudit", { search, token: by, action });
  const empty = search ? (
    <NoMatches things="changes" />
  ) : (
    <Empty icon={ScrollText} title="No changes yet">
      Triggers, clears and edits appear here with who made them.
    </Empty>
  );
  return (
    <Page title="Audit log" summary="Every change made here, through the API or on the command line.">
      <div className="toolbar">
        <TextFilter name="search" label="Search the audit log" />
      </div>
      <Loaded query={entries}>
        {(rows) => <Table label="Audit log" columns={COLUMNS} rows={rows} onEnd={entries.more} empty={empty} />}
      </Loaded>
    </Page>
  );
}
