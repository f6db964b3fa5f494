import type { InstanceDetail, Run, TaskDefinition, TaskSummary } from "@taskflow/server/api/types";
import { ChevronRight, Maximize2, Minimize2, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { ErrorNotice } from "../components/code.js";
import { IconButton } from "../components/controls.js";
import { Loaded, Notice } from "../components/feedback.js";
import { RunLink } from "../components/links.js";
import { Tabs } from "../components/page.js";
import { CachedTag, StaleTag, StateBadge } from "../components/state.js";
import { Duration, Time } from "../components/time.js";
import { plural } from "../lib/format.js";
import { oneOf, useSearchFields } from "../lib/location.js";
import { STATE_LABELS } from "../lib/states.js";
import { instanceName, parseMap } from "../lib/urls.js";
import { AttemptLog } from "../logs/attempt-log.js";
import { ShownNote } from "../runs/notes.js";
import { TaskActions } from "./actions.js";
import { Definition } from "./definition.js";
import { InstanceDetails } from "./details.js";
import { InstanceList, useStateFilter } from "./instances.js";
import { useSelector, type Selection } from "./selection.js";
import { Why } from "./why.js";
import { InstanceXComs } from "./xcoms.js";

interface Subject {
  run: Run;
  task: TaskDefinition;
  selection: Selection;
}

const TABS = { log: "Log", details: "Details", xcom: "XCom", definition: "Definition" };

function InstanceView({ run, task, selection, instance }: Subject & { instance: InstanceDetail }): ReactNode {
  const { href } = useSelector();
  const { state, mapIndex, attempts, label, reason } = instance;
  const logs = attempts > 0 && ["task", "branch", "shortCircuit"].includes(task.kind);
  const tab = oneOf(selection.tab, [
    logs || selection.attempt ? "log" : "details",
    "log",
    "details",
    "xcom",
    "definition",
  ]);
  const place = { runId: run.runId, taskId: task.id, mapIndex };
  const attempt = Number(selection.attempt) || attempts;
  const past = instance.history.find((each) => each.attempt === attempt);
  // After a clear or a mark, even the last attempt is an earlier one.
  const replaced = past && attempt > 0 && (attempt < attempts || past.state !== state) ? past : undefined;
  const earlier = selection.attempt ? replaced : undefined;
  const shown = earlier ?? instance;
  return (
    <>
      <div className="panel-summary">
        <div className="row wrap">
          <StateBadge state={shown.state} />
          {!earlier && <StaleTag stale={instance.stale} />}
          {!earlier && <CachedTag cached={instance.cached} />}
          {label && (
            <span className="name clip" title={label}>
              {label}
            </span>
          )}
          {shown.startedAt && (
            <span className="muted">
              <Duration from={shown.startedAt} to={shown.endedAt} />
            </span>
          )}
          <TaskActions place={place} task={task} instance={instance} />
        </div>
        {earlier && (
          <p className="muted">
            This is attempt {attempt} of {attempts}. The instance is now: {STATE_LABELS[state]}.{" "}
            <Link className="link" href={href({ ...selection, attempt: undefined })}>
              Show the latest
            </Link>
          </p>
        )}
        {shown.error && <ErrorNotice error={shown.error} />}
        {!earlier && (reason !== null || state === "pending" || state === "queued") && <Why place={place} />}
        <ShownNote place={place} />
      </div>
      <Tabs label="Task" tabs={TABS} current={tab} href={(tab) => href({ ...selection, tab })} />
      {replaced && !earlier && (tab === "log" || tab === "details") && (
        <p className="toolbar muted">
          Below is attempt {attempt}, from before the instance became {STATE_LABELS[state].toLowerCase()}.
        </p>
      )}
      {earlier && tab === "xcom" && (
        <p className="toolbar muted">Only the latest attempt's values are kept, and shown here.</p>
      )}
      {tab === "log" && (
        <AttemptLog
          place={place}
          instance={instance}
          attempt={attempt}
          attemptHref={(attempt) => href({ ...selection, attempt, tab })}
        />
      )}
      {tab === "details" && <InstanceDetails run={run} instance={instance} attempt={attempt} selection={selection} />}
      {tab === "xcom" && <InstanceXComs place={place} />}
      {tab === "definition" && <Definition task={task} runId={run.runId} />}
    </>
  );
}

function OneInstance(subject: Subject): ReactNode {
  const query = useApi("getInstance", {
    runId: subject.run.runId,
    taskId: subject.task.id,
    map: subject.selection.map,
  });
  return <Loaded query={query}>{(instance) => <InstanceView {...subject} instance={instance} />}</Loaded>;
}

function MappedView({ run, task, selection, summary }: Subject & { summary: TaskSummary }): ReactNode {
  const { href } = useSelector();
  const tab = oneOf(selection.tab, ["instances", "definition"]);
  const place = { runId: run.runId, taskId: task.id, mapIndex: [] };
  const [onlyState] = useStateFilter(summary);
  const { label } = useSearchFields();
  return (
    <>
      <div className="panel-summary">
        <div className="row wrap">
          <StateBadge state={summary.state} />
          <StaleTag stale={summary.stale} />
          <CachedTag cached={summary.cached} />
          <span className="muted">{plural(summary.total, "instance")}</span>
          <TaskActions place={place} task={task} filters={tab === "instances" ? { onlyState, label } : undefined} />
        </div>
        {summary.error && <ErrorNotice error={summary.error} />}
        <ShownNote place={place} />
        {summary.startedAt === null ? (
          <Why place={place} />
        ) : (
          summary.wait && (
            <Notice>
              {plural(summary.counts.queued ?? 0, "instance")} queued. {summary.wait.text}
            </Notice>
          )
        )}
      </div>
      <Tabs
        label="Task"
        tabs={{ instances: "Instances", definition: "Definition" }}
        current={tab}
        href={(tab) => href({ ...selection, tab })}
      />
      {tab === "instances" ? (
        <InstanceList runId={run.runId} summary={summary} />
      ) : (
        <Definition task={task} runId={run.runId} />
      )}
    </>
  );
}

function AllInstances(subject: Subject): ReactNode {
  const query = useApi("listRunTasks", { runId: subject.run.runId });
  return (
    <Loaded query={query}>
      {({ items }) => <MappedView {...subject} summary={items.find(({ id }) => id === subject.task.id)!} />}
    </Loaded>
  );
}

function Content({ dagId, run, selection }: { dagId: string; run?: Run; selection: Selection }): ReactNode {
  const query = useApi("getTask", { dagId, taskId: selection.taskId, build: run?.build });
  return (
    <Loaded query={query}>
      {(task) => {
        if (!run) return <Definition task={task} />;
        const View = task.depth > 0 && selection.map === undefined ? AllInstances : OneInstance;
        return <View run={run} task={task} selection={selection} />;
      }}
    </Loaded>
  );
}

/** Moves the focus into the panel and back, except from the grid, whose arrow keys should go on working. */
function takeFocus(panel: HTMLElement): () => void {
  const opener = document.activeElement as HTMLElement;
  if (!opener.closest("[role=grid]")) panel.focus();
  return () => {
    if (panel.contains(document.activeElement)) opener.focus({ preventScroll: true });
  };
}

/** All about the selected task: in a run, or without one its definition. */
export function TaskPanel({ dagId, selection }: { dagId: string; selection: Selection }): ReactNode {
  const { href } = useSelector();
  const { runId, taskId, map } = selection;
  const [wide, setWide] = useState(false);
  const run = useApi("getRun", { runId: runId!, tasks: false }, { enabled: runId !== undefined });
  const key = JSON.stringify([runId, taskId, map]);
  return (
    <aside ref={takeFocus} tabIndex={-1} className="panel" data-wide={wide} aria-label={`Task ${taskId}`}>
      <header className="row">
        <div className="lines">
          <div className="row">
            {map !== undefined && (
              <>
                <Link className="crumb clip" href={href({ runId, taskId })}>
                  All instances
                </Link>
                <ChevronRight />
              </>
            )}
            <h2 className="clip" title={taskId}>
              {instanceName(taskId, parseMap(map))}
            </h2>
          </div>
          {run.data && (
            <span className="row muted small nowrap">
              <RunLink runId={run.data.runId} />
              <Time at={run.data.logicalDate} minutes />
            </span>
          )}
        </div>
        <IconButton
          className="push wide-only"
          icon={wide ? Minimize2 : Maximize2}
          label={wide ? "Narrow the panel" : "Widen the panel"}
          onClick={() => setWide(!wide)}
        />
        <Link
          className="button icon panel-close"
          href={href(undefined)}
          aria-label="Close the panel"
          title="Close (Esc)"
          aria-keyshortcuts="Escape"
        >
          <X />
        </Link>
      </header>
      {runId === undefined ? (
        <Content key={key} dagId={dagId} selection={selection} />
      ) : (
        <Loaded query={run}>{(run) => <Content key={key} dagId={dagId} run={run} selection={selection} />}</Loaded>
      )}
    </aside>
  );
}
