import type { DagDetail } from "@taskflow/server/api/types";
import { CalendarClock, CalendarRange, Play, User } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { useApi, useIsAdmin } from "../api/queries.js";
import { SourceCode } from "../components/code.js";
import { Button } from "../components/controls.js";
import { openDialog } from "../components/dialog.js";
import { Loaded, Notice } from "../components/feedback.js";
import { Page, Tabs } from "../components/page.js";
import { Clipped } from "../components/table.js";
import { RelativeTime } from "../components/time.js";
import { LazyGraph } from "../graph/lazy-graph.js";
import { GridView } from "../grid/grid-view.js";
import { oneOf, usePathParams, useSearchFields } from "../lib/location.js";
import { dagUrl } from "../lib/urls.js";
import { RunList } from "../runs/run-list.js";
import { selectionFields, type Selector } from "../tasks/selection.js";
import { WithPanel } from "../tasks/with-panel.js";
import { BackfillDialog, Backfills } from "./backfills.js";
import { DagDetails } from "./dag-details.js";
import { PausedTag, PauseSwitch } from "./pause.js";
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
        <LazyGraph graph={graph} runId={dag.recentRuns[0]?.runId} />
      )}
    </WithPanel>
  );
}

function DagView({ dag }: { dag: DagDetail }): ReactNode {
  const { dagId, source } = dag;
  const view = oneOf(useSearchFields().view, ["grid", "graph", "runs", "backfills", "code", "details"]);
  const tabs = {
    grid: "Grid",
    graph: "Graph",
    runs: "Runs",
    backfills: hasTicks(dag) && "Backfills",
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
  const actions = useIsAdmin() && (
    <>
      {hasTicks(dag) && (
        <Button icon={CalendarRange} onClick={() => openDialog(<BackfillDialog dag={dag} />)}>
          Backfill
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
        </>
      }
      summary={summary}
      actions={actions}
    >
      <div className="page-notices">
        {dag.scheduleError && (
          <Notice tone="bad">The schedule could not start its last run. {dag.scheduleError}</Notice>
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
      {view === "backfills" && <Backfills dagId={dagId} />}
      {view === "code" && source && (
        <div className="scroll padded">
          <SourceCode source={source} />
        </div>
      )}
      {view === "details" && <DagDetails dag={dag} />}
    </Page>
  );
}

/** One DAG, at `/dags/<dagId>`. */
export function DagPage(): ReactNode {
  const { dagId } = usePathParams<{ dagId: string }>();
  return <Loaded query={useApi("getDag", { dagId })}>{(dag) => <DagView key={dagId} dag={dag} />}</Loaded>;
}
