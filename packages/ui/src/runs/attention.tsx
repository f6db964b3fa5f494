import type { Run, TaskSummary } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { ErrorNotice } from "../components/code.js";
import { Notice } from "../components/feedback.js";
import { RunLink } from "../components/links.js";
import { Clipped } from "../components/table.js";
import { formatNumber } from "../lib/format.js";
import type { Selector } from "../tasks/selection.js";
import { Why } from "../tasks/why.js";

const MOST_FAILURES = 3;

interface FailuresProps {
  runId: string;
  failed: TaskSummary[];
  tone: "bad" | "warning";
  selector: Selector;
}

function Failures({ runId, failed, tone, selector }: FailuresProps): ReactNode {
  if (failed.length === 0) return null;
  return (
    <Notice tone={tone}>
      <ul className="attention">
        {failed.slice(0, MOST_FAILURES).map(({ id, mapped, allowFailure, counts, total, error }) => (
          <li key={id} className="row nowrap">
            <Link className="name clip" href={selector.href({ runId, taskId: id })} title={id}>
              {id} failed{mapped && ` for ${formatNumber(counts.failed!)} of ${formatNumber(total)}`}
              {allowFailure && ", which is allowed"}
            </Link>
            <Clipped className="muted" text={error?.message} />
          </li>
        ))}
        {failed.length > MOST_FAILURES && (
          <li className="muted">and {formatNumber(failed.length - MOST_FAILURES)} more</li>
        )}
      </ul>
    </Notice>
  );
}

/** What the reader of a run most likely came for: why it failed, or why it has not started. */
export function Attention({ run, tasks, selector }: { run: Run; tasks: TaskSummary[]; selector: Selector }): ReactNode {
  const { runId, state, error } = run;
  if (state === "queued") return <Why place={{ runId, taskId: null }} />;
  const failed = tasks.filter(({ counts }) => counts.failed);
  const stale = tasks.find((task) => task.stale);
  // The next resume runs what failed or was cancelled, stale or not.
  const isKept = state === "running" || Boolean(stale?.counts.success || stale?.counts.skipped);
  const sharing = tasks.find((task) => task.sharing)?.sharing;
  const blamed = state === "success" ? [] : failed.filter(({ allowFailure }) => !allowFailure);
  return (
    <>
      {error && (blamed.length === 0 || error.name === "RunTimeout") && <ErrorNotice error={error} />}
      <Failures runId={runId} failed={blamed} tone="bad" selector={selector} />
      <Failures
        runId={runId}
        failed={failed.filter((task) => !blamed.includes(task))}
        tone="warning"
        selector={selector}
      />
      {stale && (
        <Notice tone="warning">
          <Link className="name" href={selector.href({ runId, taskId: stale.id })}>
            {stale.id}
          </Link>{" "}
          is stale: it read a result that has been replaced since. Resume computes it again
          {state !== "success" && isKept && ", once the run has succeeded"}.
          {run.resumeFirst?.map((other) => (
            <span key={other}>
              {" "}
              First resume <RunLink runId={other} />, which it waits for and which is stale too.
            </span>
          ))}
        </Notice>
      )}
      {sharing && <Notice>{sharing.text}</Notice>}
    </>
  );
}
