import type { Run } from "@taskflow/server/api/types";
import { CalendarClock, Timer } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { Loaded } from "../components/feedback.js";
import { Page, Tabs } from "../components/page.js";
import { StaleTag, StateBadge } from "../components/state.js";
import { Duration, RelativeTime, Time } from "../components/time.js";
import { LazyGraph } from "../graph/lazy-graph.js";
import { hereWith, oneOf, usePathParams, useSearchFields } from "../lib/location.js";
import { describeCounts, sumCounts } from "../lib/states.js";
import { dagUrl, runUrl } from "../lib/urls.js";
import { selectionFields, type Selector } from "../tasks/selection.js";
import { WithPanel } from "../tasks/with-panel.js";
import { Attention } from "./attention.js";
import { ShownNote } from "./notes.js";
import { GivenUp } from "./related.js";
import { RunActions } from "./run-actions.js";
import { RunDetails } from "./run-details.js";
import { RUN_KINDS } from "./run-list.js";
import { TaskList } from "./task-list.js";
import { TimelineView } from "./timeline.js";

const TABS = { graph: "Graph", timeline: "Timeline", tasks: "Tasks", details: "Details" };

function useRunSelector(runId: string, taskId: string | undefined): Selector {
  const fields = useSearchFields();
  return useMemo(() => {
    const { map, attempt, tab } = fields;
    return {
      selection: taskId === undefined ? undefined : { runId, taskId, map, attempt, tab },
      href: (to) => runUrl(runId, to?.taskId, { ...fields, ...selectionFields(to) }),
    };
  }, [runId, taskId, fields]);
}

function RunView({ run, taskId }: { run: Run; taskId: string | undefined }): ReactNode {
  const { runId, dagId } = run;
  const view = oneOf(useSearchFields().view, ["graph", "timeline", "tasks", "details"]);
  const selector = useRunSelector(runId, taskId);
  const graph = useApi("getGraph", { dagId, build: run.build });
  const tasks = useApi("listRunTasks", { runId });
  const summary = (
    <>
      <span className="row">
        <CalendarClock />
        {RUN_KINDS[run.kind]} run for <Time at={run.logicalDate} />
      </span>
      {run.startedAt && (
        <span className="row">
          <Timer />
          <span>
            <Duration from={run.startedAt} to={run.endedAt} />, started <RelativeTime at={run.startedAt} />
          </span>
        </span>
      )}
      {tasks.data && (
        <span className="wide-only">{describeCounts(sumCounts(tasks.data.items.map(({ counts }) => counts)))}</span>
      )}
    </>
  );
  const badge = (
    <>
      <StateBadge state={run.state} />
      <StaleTag stale={run.stale} />
      {run.currentBuild && (
        <span className="tag wide-only" title={`It has build ${run.build}, and new runs have ${run.currentBuild}`}>
          Not the current build
        </span>
      )}
      {run.repairedBy && (
        <Link className="tag" href={runUrl(run.repairedBy)}>
          Repaired by a later run
        </Link>
      )}
      {run.stopping && !run.endedAt && (
        <span className="tag" data-tone="warning">
          Stopping
        </span>
      )}
    </>
  );
  return (
    <Page
      title={runId}
      trail={[[dagId, dagUrl(dagId)]]}
      badge={badge}
      summary={summary}
      actions={<RunActions run={run} />}
    >
      <div className="page-notices">
        {tasks.data && !taskId && <Attention run={run} tasks={tasks.data.items} selector={selector} />}
        {!taskId && <GivenUp runId={runId} />}
        {!taskId && <ShownNote place={{ runId, taskId: null }} />}
      </div>
      <Tabs
        label="Run"
        tabs={TABS}
        current={view}
        href={(view) => hereWith({ view: view === "graph" ? undefined : view })}
      />
      <WithPanel selector={selector} dagId={dagId}>
        {view === "graph" && <LazyGraph graph={graph} runId={runId} />}
        {view === "timeline" && <Loaded query={graph}>{(graph) => <TimelineView graph={graph} run={run} />}</Loaded>}
        {view === "tasks" && <Loaded query={tasks}>{({ items }) => <TaskList runId={runId} tasks={items} />}</Loaded>}
        {view === "details" && <RunDetails run={run} />}
      </WithPanel>
    </Page>
  );
}

/** One run, at `/runs/<runId>`, and with a task's panel at `/runs/<runId>/tasks/<taskId>`. */
export function RunPage(): ReactNode {
  const { runId, taskId } = usePathParams<{ runId: string; taskId?: string }>();
  return (
    <Loaded query={useApi("getRun", { runId, tasks: false })}>
      {(run) => <RunView key={runId} run={run} taskId={taskId} />}
    </Loaded>
  );
}
