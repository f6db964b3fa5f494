import type { Run, RunState } from "@taskflow/server/api/types";
import { History, X } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { usePages } from "../api/queries.js";
import { Button, Select } from "../components/controls.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { DagLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { StateBadge } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Duration, RelativeTime, Time } from "../components/time.js";
import { setFilter, useSearchFields } from "../lib/location.js";
import { RUN_STATE_OPTIONS } from "../lib/states.js";
import { runUrl } from "../lib/urls.js";

/** What created a run, in a word. */
export const RUN_KINDS: Record<Run["kind"], string> = {
  scheduled: "Scheduled",
  manual: "Manual",
  backfill: "Backfill",
  asset: "Asset update",
  triggered: "Triggered",
};

const STATE: Column<Run> = { title: "State", width: 96, cell: ({ state }) => <StateBadge state={state} /> };
const DAG: Column<Run> = { title: "DAG", width: "1fr", cell: ({ dagId }) => <DagLink dagId={dagId} /> };
const REST: Column<Run>[] = [
  {
    title: "Logical date",
    width: 142,
    cell: (run) => (
      <Link className="link" href={runUrl(run.runId)}>
        <Time at={run.logicalDate} />
      </Link>
    ),
  },
  { title: "Kind", width: 90, optional: true, cell: ({ kind }) => <span className="muted">{RUN_KINDS[kind]}</span> },
  { title: "Started", width: 76, optional: true, cell: ({ startedAt }) => <RelativeTime at={startedAt} /> },
  { title: "Duration", width: 70, optional: true, cell: (run) => <Duration from={run.startedAt} to={run.endedAt} /> },
  {
    title: "Error",
    width: "2fr",
    optional: true,
    cell: ({ error }) => <Clipped className="muted" text={error?.message} />,
  },
];

/** The runs of one DAG, or of all, newest first. */
export function RunList({ dagId }: { dagId?: string }): ReactNode {
  const { state, kind, backfill } = useSearchFields();
  const runs = usePages("listRuns", {
    dagId,
    state: state as RunState | undefined,
    kind: kind as Run["kind"] | undefined,
    backfillId: backfill,
  });
  const empty =
    (state ?? kind ?? backfill) ? (
      <NoMatches things="runs" />
    ) : (
      <Empty icon={History} title="No runs yet">
        A run appears here as soon as it is scheduled or triggered.
      </Empty>
    );
  return (
    <>
      <div className="toolbar">
        <Select
          label="State"
          value={state ?? ""}
          options={RUN_STATE_OPTIONS}
          onChange={(state) => setFilter("state", state)}
        />
        <Select
          label="Kind"
          value={kind ?? ""}
          options={[["", "Any kind"], ...Object.entries(RUN_KINDS)]}
          onChange={(kind) => setFilter("kind", kind)}
        />
        {backfill && (
          <Button aria-pressed onClick={() => setFilter("backfill", undefined)}>
            One backfill
            <X />
          </Button>
        )}
      </div>
      <Loaded query={runs}>
        {(rows) => (
          <Table
            label="Runs"
            columns={dagId ? [STATE, ...REST] : [STATE, DAG, ...REST]}
            rows={rows}
            rowKey={(run) => run.runId}
            href={(run) => runUrl(run.runId)}
            onEnd={runs.more}
            empty={empty}
          />
        )}
      </Loaded>
    </>
  );
}

/** The runs of every DAG. */
export function RunsPage(): ReactNode {
  return (
    <Page title="Runs">
      <RunList />
    </Page>
  );
}
