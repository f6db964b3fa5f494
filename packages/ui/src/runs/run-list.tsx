import type { Run, RunState } from "@taskflow/server/api/types";
import { History, StickyNote, X } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useMayOperate, usePages } from "../api/queries.js";
import { Button, Select } from "../components/controls.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { DagLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { DateFilter } from "../components/filters.js";
import { RunMark, StaleTag } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Duration, RelativeTime, Time } from "../components/time.js";
import { plural } from "../lib/format.js";
import { hereWith, setFilter, useSearchFields } from "../lib/location.js";
import { navigate } from "../lib/prefix.js";
import { RUN_STATE_OPTIONS } from "../lib/states.js";
import { runUrl } from "../lib/urls.js";
import { BatchActions } from "./batch.js";
import { useChoice } from "./choice.js";

/** What created a run, in a word. */
export const RUN_KINDS: Record<Run["kind"], string> = {
  scheduled: "Scheduled",
  manual: "Manual",
  backfill: "Backfill",
  asset: "Asset update",
  triggered: "Triggered",
};

const STATE: Column<Run> = {
  title: "State",
  width: 96,
  cell: (run) => (run.stale && run.state === "success" ? <StaleTag stale /> : <RunMark run={run} badge />),
};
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
    title: "Note or error",
    width: "2fr",
    optional: true,
    cell: ({ note, error }) =>
      note ? (
        <>
          <StickyNote />
          <Clipped text={note} />
        </>
      ) : (
        <Clipped className="muted" text={error?.message} />
      ),
  },
];

/** The runs of one DAG by logical date, or those of all, newest first. */
export function RunList({ dagId }: { dagId?: string }): ReactNode {
  const { state, kind, backfill, from, to } = useSearchFields();
  const filter = {
    dagId,
    state: state as RunState | undefined,
    kind: kind as Run["kind"] | undefined,
    backfillId: backfill,
    from,
    to,
  };
  const runs = usePages("listRuns", { ...filter, sort: dagId ? "logicalDate" : "created" });
  const { chosen, column, clear } = useChoice(filter, runs.data ?? [], Object.values(filter).some(Boolean));
  const columns = [...(useMayOperate(dagId) ? [column] : []), STATE, ...(dagId ? [] : [DAG]), ...REST];
  const empty =
    (state ?? kind ?? backfill ?? from ?? to) ? (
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
        <span className="row wide-only">
          <DateFilter label="From the logical date" value={from} onChange={(from) => setFilter("from", from)} />
          <DateFilter label="Up to the logical date" value={to} onChange={(to) => setFilter("to", to)} />
        </span>
        {backfill && (
          <Button aria-pressed onClick={() => setFilter("backfill", undefined)}>
            One backfill
            <X />
          </Button>
        )}
        {(from ?? to) && (
          <Button aria-pressed onClick={() => navigate(hereWith({ from: undefined, to: undefined }))}>
            {from === to ? from : [from && `From ${from}`, to && `to ${to}`].filter(Boolean).join(" ")}
            <X />
          </Button>
        )}
        {(chosen === "all" || chosen.size > 0) && (
          <span className="row push">
            <span className="muted">{chosen === "all" ? "Every run that matches" : plural(chosen.size, "run")}</span>
            <BatchActions batch={chosen === "all" ? filter : { runIds: [...chosen] }} onDone={clear} />
          </span>
        )}
      </div>
      <Loaded query={runs}>
        {(rows) => (
          <Table
            label="Runs"
            columns={columns}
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
