import type { Output, Run } from "@taskflow/server/api/types";
import { useState, type ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { RunUpdates, Triggers } from "../assets/run-assets.js";
import { Code, ErrorNotice, Json } from "../components/code.js";
import { Button } from "../components/controls.js";
import { Loaded } from "../components/feedback.js";
import { Facts, Section } from "../components/page.js";
import { Time } from "../components/time.js";
import { formatBytes } from "../lib/format.js";
import { Deliveries, LinkedRuns } from "./related.js";
import { RUN_KINDS } from "./run-list.js";

function Result({ run }: { run: Run }): ReactNode {
  const [asked, setAsked] = useState(false);
  const whole = useApi("getResult", { runId: run.runId }, { enabled: asked, gcTime: 0 });
  if (!run.resultOmitted) return <Json value={run.result} />;
  return asked ? (
    <Loaded query={whole}>{({ value }) => <Json value={value} />}</Loaded>
  ) : (
    <div>
      <Button className="compact" onClick={() => setAsked(true)}>
        Show the result
      </Button>
    </div>
  );
}

function CallbackOutput({ runId }: { runId: string }): ReactNode {
  const log = useApi("getRunLog", { runId, bytes: 1 << 16 }).data;
  if (!log?.text) return null;
  return (
    <Section
      title={`Output of the run's callbacks${log.start > 0 ? `, last ${formatBytes(log.end - log.start)}` : ""}`}
    >
      <Code text={log.text} />
    </Section>
  );
}

function RemovedLog({ runId, log }: { runId: string; log: Output<"listRemovedLogs">["items"][number] }): ReactNode {
  const { taskId, mapIndex, attempt } = log;
  const [open, setOpen] = useState(false);
  const map = mapIndex.join(".");
  const query = useApi("getLog", { runId, taskId, map, attempt, bytes: 1 << 16 }, { enabled: open });
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {taskId}
        {map && `[${map}]`}, attempt {attempt}
      </summary>
      {open && <Loaded query={query}>{({ text, start }) => <Code text={start > 0 ? `…${text}` : text} />}</Loaded>}
    </details>
  );
}

function RemovedLogs({ runId }: { runId: string }): ReactNode {
  const logs = useApi("listRemovedLogs", { runId }).data?.items ?? [];
  if (logs.length === 0) return null;
  return (
    <Section title="Logs of removed tasks">
      {logs.map((log) => (
        <RemovedLog key={JSON.stringify(log)} runId={runId} log={log} />
      ))}
    </Section>
  );
}

/** A run's context, params, result, links and callbacks. */
export function RunDetails({ run }: { run: Run }): ReactNode {
  return (
    <div className="scroll padded sections">
      <div className="stack sectioned">
        <Section title="Context">
          <Facts
            facts={{
              Run: <code>{run.runId}</code>,
              Kind: RUN_KINDS[run.kind],
              "Logical date": <Time at={run.logicalDate} />,
              "Data interval": (
                <>
                  <Time at={run.dataInterval.start} /> to <Time at={run.dataInterval.end} />
                </>
              ),
              Created: <Time at={run.createdAt} />,
              Started: <Time at={run.startedAt} />,
              Ended: <Time at={run.endedAt} />,
              Build: <code>{run.build}</code>,
              "Current build": run.currentBuild && <code>{run.currentBuild}</code>,
            }}
          />
        </Section>
        <Triggers runId={run.runId} />
        <RunUpdates runId={run.runId} />
        <LinkedRuns runId={run.runId} />
        <Deliveries runId={run.runId} />
      </div>
      <div className="stack sectioned">
        {run.error && (
          <Section title="Error">
            <ErrorNotice error={run.error} />
          </Section>
        )}
        <Section title="Params">
          <Json value={run.params} />
        </Section>
        {run.state === "success" && (
          <Section title="Result">
            <Result run={run} />
          </Section>
        )}
        <CallbackOutput runId={run.runId} />
        <RemovedLogs runId={run.runId} />
      </div>
    </div>
  );
}
