import type { Attempt, InstanceDetail, Run } from "@taskflow/server/api/types";
import { ExternalLink } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { Code, ErrorNotice, Json } from "../components/code.js";
import { DagLink, RunLink } from "../components/links.js";
import { Facts, Section } from "../components/page.js";
import { StateIcon } from "../components/state.js";
import { Duration, Time } from "../components/time.js";
import { formatBytes, formatDuration, plural } from "../lib/format.js";
import { isWebUrl } from "../lib/urls.js";
import { Deliveries, LinkedRuns } from "../runs/related.js";
import { useSelector, type Selection } from "./selection.js";

function Notes({ attempt }: { attempt: Attempt }): ReactNode {
  return (
    <>
      {attempt.links.length > 0 && (
        <Section title="Links">
          {attempt.links.map(({ title, url }, index) =>
            isWebUrl(url) ? (
              <a key={index} className="link row" href={url} title={url} target="_blank" rel="noreferrer">
                <ExternalLink />
                <span className="clip" title={title}>
                  {title}
                </span>
              </a>
            ) : (
              <p key={index} className="clip">
                {title} <span className="mono muted">{url}</span>
              </p>
            ),
          )}
        </Section>
      )}
      {attempt.rendered.map(({ title, text }, index) => (
        <Section key={index} title={`Rendered: ${title}`}>
          <Code text={text} />
        </Section>
      ))}
      {attempt.callbackError && (
        <Section title="onExecute failed">
          <ErrorNotice error={attempt.callbackError} tone="warning" />
        </Section>
      )}
    </>
  );
}

function Attempts({ history, selection }: { history: Attempt[]; selection: Selection }): ReactNode {
  const { href } = useSelector();
  return (
    <Section title="Attempts">
      <ol className="list">
        {history.toReversed().map(({ attempt, state, startedAt, endedAt, error }) => (
          <li key={attempt}>
            <div className="row">
              <StateIcon state={state} />
              <Link className="link" href={href({ ...selection, attempt, tab: "log" })}>
                Attempt {attempt}
              </Link>
              <span className="muted">
                <Time at={startedAt} />
              </span>
              <span className="push">
                <Duration from={startedAt} to={endedAt} />
              </span>
            </div>
            {error && (
              <p className="muted clip list-note" title={error.message}>
                {error.message}
              </p>
            )}
          </li>
        ))}
      </ol>
    </Section>
  );
}

interface Props {
  run: Run;
  instance: InstanceDetail;
  /** The attempt whose times and notes are shown. */
  attempt: number;
  selection: Selection;
}

/** An instance's context, attempts, rendered commands, links and callbacks. */
export function InstanceDetails({ run, instance, attempt, selection }: Props): ReactNode {
  const shown = instance.history.find((past) => past.attempt === attempt);
  const { queuedAt, startedAt, endedAt } = shown ?? instance;
  const scope = { runId: run.runId, taskId: instance.id, map: selection.map };
  const history = instance.history.filter((past) => past.attempt > 0);
  const answer = useApi("listAnswers", scope).data?.items[0];
  return (
    <div className="scroll padded stack sectioned">
      <LinkedRuns {...scope} />
      {shown && <Notes attempt={shown} />}
      <Section title="Context">
        <Facts
          facts={{
            DAG: <DagLink dagId={run.dagId} />,
            Run: <RunLink runId={run.runId} />,
            Task: instance.id,
            "Map index": instance.mapIndex.join("."),
            Attempt: attempt > 0 && attempt,
            "Logical date": <Time at={run.logicalDate} />,
            "Data interval": (
              <>
                <Time at={run.dataInterval.start} /> to <Time at={run.dataInterval.end} />
              </>
            ),
            Queued: queuedAt && <Time at={queuedAt} />,
            Started: startedAt && <Time at={startedAt} />,
            Ended: endedAt && <Time at={endedAt} />,
            Pool:
              shown?.pool &&
              Object.entries(shown.pools ?? { [shown.pool]: shown.slots ?? 1 })
                .map(([pool, slots]) => `${pool}, ${plural(slots, "slot")}`)
                .join("; "),
            Build: shown?.build && <code>{shown.build}</code>,
            Queue: shown?.queue,
            Worker: shown?.worker,
            "Peak memory": shown?.peakMemory ? formatBytes(shown.peakMemory) : undefined,
            "CPU time": typeof shown?.cpuTime === "number" ? formatDuration(shown.cpuTime) : undefined,
            [answer?.approved ? "Approved by" : "Rejected by"]: answer?.by,
          }}
        />
      </Section>
      {history.length > 0 && <Attempts history={history} selection={selection} />}
      <Deliveries {...scope} />
      <Section title="Params">
        <Json value={run.params} />
      </Section>
    </div>
  );
}
