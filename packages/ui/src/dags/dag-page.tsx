import type { DagDetail } from "@taskflow/server/api/types";
import { CalendarClock, CalendarRange, Play, RotateCw, User } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { Link } from "wouter";
import { useAllowed, useApi } from "../api/queries.js";
import { AssetWaits } from "../assets/waits.js";
import { SourceCode } from "../components/code.js";
import { Button } from "../components/controls.js";
import { openDialog } from "../components/dialog.js";
import { isGone, Loaded, Notice } from "../components/feedback.js";
import { Page, Tabs } from "../components/page.js";
import { Clipped } from "../components/table.js";
import { RelativeTime, Time } from "../components/time.js";
import { GridView } from "../grid/grid-view.js";
import { CalendarView } from "../history/calendar.js";
import { TrendsView } from "../history/trends.js";
import { oneOf, usePathParams, useSearchFields } from "../lib/location.js";
import { dagUrl } from "../lib/urls.js";
import { Markdown } from "../markdown/markdown.js";
import { RunList } from "../runs/run-list.js";
import { selectionFields, type Selector } from "../tasks/selection.js";
import { WithPanel } from "../tasks/with-panel.js";
import { AttentionTags } from "./attention.js";
import { BackfillDialog, Backfills } from "./backfills.js";
import { DagDetails } from "./dag-details.js";
import { DagGraph } from "./dag-graph.js";
import { PausedTag, PauseSwitch } from "./pause.js";
import { RerunDialog, Reruns } from "./reruns.js";
import { describeSchedule, hasTicks } from "./schedule.js";
import { openTrigger } from "./trigger.js";

function useDagSelector(dagId: string): Selector {
  const fields = useSearchFields();
  return useMemo(() => {
    const { run, task, map, attempt, tab } = fields;
    return {
      selection: task === undefined ? undefined : { runId: run, taskId: task, map, attempt, tab },
      href: (to) => dagUrl(dagId, { ...fields, run: to?.runId, task: to?.taskId, ...selectionFields(to) }),
    };
  }, [dagId, fields]);
}

function Tasks({ dag, view }: { dag: DagDetail; view: "grid" | "graph" }): ReactNode {
  const graph = useApi("getGraph", { dagId: dag.dagId });
  return (
    <WithPanel selector={useDagSelector(dag.dagId)} dagId={dag.dagId}>
      {view === "grid" ? (
        <Loaded query={graph}>{(graph) => <GridView graph={graph} />}</Loaded>
      ) : (
        <DagGraph dag={dag} graph={graph} />
      )}
    </WithPanel>
  );
}

function DagView({ dag }: { dag: DagDetail }): ReactNode {
  const { dagId, source } = dag;
  const view = oneOf(useSearchFields().view, [
    "grid",
    "graph",
    "runs",
    "calendar",
    "trends",
    "assets",
    "backfills",
    "reruns",
    "docs",
    "code",
    "details",
  ]);
  const tabs = {
    grid: "Grid",
    graph: "Graph",
    runs: "Runs",
    calendar: "Calendar",
    trends: "Trends",
    assets: dag.schedule !== null && "assets" in dag.schedule && "Assets",
    backfills: hasTicks(dag) && "Backfills",
    reruns: dag.recentRuns.length > 0 && "Reruns",
    docs: dag.doc !== null && "Docs",
    code: source !== null && "Code",
    details: "Details",
  };
  const summary = (
    <>
      <Clipped text={dag.description} />
      <span className="row">
        <CalendarClock />
        <Clipped text={describeSchedule(dag)} />
      </span>
      {dag.nextRun && (
        <span>
          Next <RelativeTime at={dag.nextRun} />
        </span>
      )}
      {dag.owner && (
        <span className="row">
          <User />
          {dag.owner}
        </span>
      )}
    </>
  );
  const actions = useAllowed("operator", dag.tags) && (
    <>
      {hasTicks(dag) && (
        <Button icon={CalendarRange} onClick={() => openDialog(<BackfillDialog dag={dag} />)}>
          Backfill
        </Button>
      )}
      {dag.recentRuns.length > 0 && (
        <Button icon={RotateCw} onClick={() => openDialog(<RerunDialog dag={dag} />)}>
          Rerun
        </Button>
      )}
      <Button className="primary" icon={Play} onClick={() => openTrigger(dagId)}>
        Trigger
      </Button>
    </>
  );
  return (
    <Page
      title={dagId}
      trail={[["DAGs", "/"]]}
      badge={
        <>
          <PauseSwitch dag={dag} />
          <PausedTag dag={dag} />
          <AttentionTags dag={dag} />
        </>
      }
      summary={summary}
      actions={actions}
    >
      <div className="page-notices">
        {dag.scheduleError && (
          <Notice tone="bad">The schedule could not start its last run. {dag.scheduleError}</Notice>
        )}
        {dag.missedTicks && (
          <Notice tone="warning">
            The schedule has missed {dag.missedTicks.count} of its ticks, most recently from{" "}
            <Time at={dag.missedTicks.from} /> to <Time at={dag.missedTicks.to} />. A backfill runs them.
          </Notice>
        )}
      </div>
      <Tabs
        label="DAG"
        tabs={tabs}
        current={view}
        href={(view) => dagUrl(dagId, { view: view === "grid" ? undefined : view })}
      />
      {(view === "grid" || view === "graph") && <Tasks dag={dag} view={view} />}
      {view === "runs" && <RunList dagId={dagId} />}
      {view === "assets" && <AssetWaits dagId={dagId} />}
      {view === "backfills" && <Backfills dag={dag} />}
      {view === "reruns" && <Reruns dag={dag} />}
      {view === "calendar" && <CalendarView dagId={dagId} />}
      {view === "trends" && <TrendsView dagId={dagId} />}
      {view === "docs" && dag.doc && (
        <div className="scroll padded">
          <Markdown text={dag.doc} />
        </div>
      )}
      {view === "code" && source && (
        <div className="scroll padded">
          <SourceCode source={source} />
        </div>
      )}
      {view === "details" && <DagDetails dag={dag} />}
    </Page>
  );
}

/** An id that the build no longer has. Its DAG was renamed, or only the runs are left. */
function FormerDag({ dagId }: { dagId: string }): ReactNode {
  // A DAG that the caller's tags hide is refused too, and so are its runs.
  const runs = useApi("listRuns", { dagId, limit: 1 });
  const renamed = useApi("listDags", { formerly: dagId });
  if (!runs.isSuccess) return <Loaded query={runs}>{() => null}</Loaded>;
  if (!renamed.isSuccess) return <Loaded query={renamed}>{() => null}</Loaded>;
  const [present] = renamed.data.items;
  return (
    <Page title={dagId} trail={[["DAGs", "/"]]}>
      <div className="page-notices">
        <Notice tone="warning">
          {present ? (
            <>
              This DAG is now named{" "}
              <Link className="link" href={dagUrl(present.dagId)}>
                {present.dagId}
              </Link>
              .
            </>
          ) : (
            "This DAG is not in the current build, so nothing starts it."
          )}
        </Notice>
      </div>
      <RunList dagId={dagId} />
    </Page>
  );
}

/** One DAG, at `/dags/<dagId>`. */
export function DagPage(): ReactNode {
  const { dagId } = usePathParams<{ dagId: string }>();
  const query = useApi("getDag", { dagId });
  // A query that has no data forgets its error while it is read again.
  const [gone, setGone] = useState<string>();
  if (isGone(query.error) && gone !== dagId) setGone(dagId);
  if (gone === dagId && !query.isSuccess) return <FormerDag dagId={dagId} />;
  return <Loaded query={query}>{(dag) => <DagView key={dagId} dag={dag} />}</Loaded>;
}
