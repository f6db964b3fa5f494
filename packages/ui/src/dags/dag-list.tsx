import type { Attention, Dag, DagCounts, LastRun } from "@taskflow/server/api/types";
import { Play, Workflow } from "lucide-react";
import { useEffect, type ReactNode } from "react";
import { Link } from "wouter";
import { useAllowed, useApi, useMayOperate, usePages } from "../api/queries.js";
import { IconButton, Segments, Select } from "../components/controls.js";
import { Empty, Loaded, NoMatches, Notice } from "../components/feedback.js";
import { TextFilter } from "../components/filters.js";
import { DagLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { RunMark } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { NONE, RelativeTime } from "../components/time.js";
import { formatNumber, wallClock } from "../lib/format.js";
import { oneOf, setFilter, useSearchFields } from "../lib/location.js";
import { zone } from "../lib/preferences.js";
import { rememberAddress } from "../lib/returning.js";
import { describeRunState, STATE_LABELS } from "../lib/states.js";
import { useStore } from "../lib/store.js";
import { dagUrl, runUrl } from "../lib/urls.js";
import { AttentionCounts, AttentionTags } from "./attention.js";
import { PausedTag, PauseSwitch } from "./pause.js";
import { describeSchedule } from "./schedule.js";
import { openTrigger } from "./trigger.js";

const MOST_TAGS = 3;

function Name({ dag }: { dag: Dag }): ReactNode {
  return (
    <span className="lines">
      <span className="row dag-name">
        <DagLink dagId={dag.dagId} />
        <PausedTag dag={dag} />
        <AttentionTags dag={dag} />
        {dag.tags.slice(0, MOST_TAGS).map((tag) => (
          <button key={tag} type="button" className="tag wide-only" tabIndex={-1} onClick={() => setFilter("tag", tag)}>
            {tag}
          </button>
        ))}
      </span>
      <Clipped className="muted small" text={dag.description} />
    </span>
  );
}

function RecentRuns({ dag }: { dag: Dag }): ReactNode {
  const shown = useStore(zone);
  if (dag.recentRuns.length === 0) return <span className="muted">No runs</span>;
  return (
    <span className="recent">
      {dag.recentRuns.map(({ runId, logicalDate, ...run }, index) => (
        <Link
          key={runId}
          href={runUrl(runId)}
          tabIndex={index === 0 ? 0 : -1}
          title={`${describeRunState(run)} · ${wallClock(logicalDate, shown).slice(0, 19)}`}
        >
          <RunMark run={run} />
        </Link>
      ))}
    </span>
  );
}

const COLUMNS: Column<Dag>[] = [
  { title: "DAG", width: "3fr", cell: (dag) => <Name dag={dag} /> },
  {
    title: "Schedule",
    width: "2fr",
    optional: true,
    cell: (dag) => (
      <span className="lines">
        <Clipped className={dag.schedule ? "" : "muted"} text={describeSchedule(dag)} />
        {dag.nextRun && (
          <span className="muted small">
            Next <RelativeTime at={dag.nextRun} />
          </span>
        )}
      </span>
    ),
  },
  {
    title: "Last run",
    width: 70,
    optional: true,
    cell: ({ recentRuns: [last] }) => (last ? <RelativeTime at={last.startedAt} /> : NONE),
  },
  { title: "Recent runs", width: "2.4fr", cell: (dag) => <RecentRuns dag={dag} /> },
];

function DagActions({ dag }: { dag: Dag }): ReactNode {
  if (!useAllowed("operator", dag.tags)) return null;
  return (
    <span className="row">
      <PauseSwitch dag={dag} />
      <IconButton icon={Play} label={`Trigger ${dag.dagId}`} onClick={() => openTrigger(dag.dagId)} />
    </span>
  );
}

const ACTIONS: Column<Dag> = { title: "Actions", width: 70, actions: true, cell: (dag) => <DagActions dag={dag} /> };

const STATUSES = [
  ["", "All"],
  ["active", "Active"],
  ["paused", "Paused"],
] as const;

const SORTS = [
  ["attention", "Attention first"],
  ["id", "By name"],
  ["lastRun", "By last run"],
  ["nextRun", "By next run"],
] as const;

function lastRunOptions(counts: DagCounts | undefined): [string, string][] {
  const states = (["failed", "running", "queued", "success", "cancelled", "none"] as const).map(
    (state): [string, string] => {
      const text = state === "none" ? "Never run" : `Last run: ${STATE_LABELS[state].toLowerCase()}`;
      return [state, counts ? `${text} (${formatNumber(counts.lastRun[state] ?? 0)})` : text];
    },
  );
  return [["", "Any last run"], ...states];
}

/** Every DAG of the current build, under the errors of an edit that did not build. */
export function DagListPage(): ReactNode {
  const fields = useSearchFields();
  const { search, tag, status, lastRun, attention } = fields;
  const sort = oneOf(fields.sort, ["attention", "id", "lastRun", "nextRun"]);
  useEffect(rememberAddress, [fields]);
  const dags = usePages("listDags", {
    search,
    tag,
    sort,
    paused: status ? status === "paused" : undefined,
    lastRun: lastRun as LastRun | undefined,
    attention: attention as Attention | undefined,
  });
  const counts = useApi("countDags", { search, tag }, { keep: true }).data;
  const tags = useApi("listTags", {}).data?.items ?? [];
  const server = useApi("getStatus", {}).data;
  const columns = useMayOperate() ? [...COLUMNS, ACTIONS] : COLUMNS;
  const empty =
    (search ?? tag ?? status ?? lastRun ?? attention) ? (
      <NoMatches things="DAGs" />
    ) : (
      <Empty icon={Workflow} title="No DAGs yet">
        Export a <code>@dag</code> class from a file in <code>dags/</code>, or run <code>taskflow init</code> for an
        example.
      </Empty>
    );
  return (
    <Page
      title="DAGs"
      badge={
        counts && (
          <span className="muted">
            {formatNumber(counts.total)} in all
            {counts.paused > 0 && `, ${formatNumber(counts.paused)} paused`}
          </span>
        )
      }
    >
      {server?.buildErrors && (
        <div className="page-notices build-errors">
          <Notice tone="bad">
            <strong>The latest edit did not build.</strong> {server.build && "The last good build is still in use."}
            <pre>{server.buildErrors}</pre>
          </Notice>
        </div>
      )}
      <AttentionCounts counts={counts} />
      <div className="toolbar">
        <TextFilter name="search" label="Search DAGs" />
        {tags.length > 0 && (
          <Select
            label="Tag"
            value={tag ?? ""}
            options={[["", "Any tag"], ...tags.map((tag) => [tag, tag] as const)]}
            onChange={(tag) => setFilter("tag", tag)}
          />
        )}
        <Select
          label="Last run"
          value={lastRun ?? ""}
          options={lastRunOptions(counts)}
          onChange={(state) => setFilter("lastRun", state)}
        />
        <Segments<string>
          label="Status"
          value={status ?? ""}
          options={STATUSES}
          onChange={(status) => setFilter("status", status)}
        />
        <span className="push">
          <Select label="Order" value={sort} options={SORTS} onChange={(order) => setFilter("sort", order)} />
        </span>
      </div>
      <Loaded query={dags}>
        {(rows) => (
          <Table
            label="DAGs"
            columns={columns}
            rows={rows}
            rowKey={(dag) => dag.dagId}
            rowHeight={56}
            href={(dag) => dagUrl(dag.dagId)}
            onEnd={dags.more}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}
