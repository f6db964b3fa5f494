import type { Run, TaskSummary } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { ErrorNotice } from "../components/code.js";
import { Notice } from "../components/feedback.js";
import { Clipped } from "../components/table.js";
import { formatNumber } from "../lib/format.js";
import type { Selector } from "../tasks/selection.js";
import { Why } from "../tasks/why.js";

const MOST_FAILURES = 3;

/** What the reader of a run most likely came for: the tasks that failed, or why it has not started. */
export function Attention({ run, tasks, selector }: { run: Run; tasks: TaskSummary[]; selector: Selector }): ReactNode {
  if (run.state === "queued") return <Why place={{ runId: run.runId, taskId: null }} />;
  const failed = tasks.filter(({ counts }) => counts.failed);
  if (failed.length === 0) return run.error && <ErrorNotice error={run.error} />;
  return (
    <Notice tone="bad">
      <ul className="attention">
        {failed.slice(0, MOST_FAILURES).map(({ id, mapped, counts, total, error }) => (
          <li key={id} className="row nowrap">
            <Link className="name clip" href={selector.href({ runId: run.runId, taskId: id })}>
              {id} failed{mapped && ` for ${formatNumber(counts.failed!)} of ${formatNumber(total)}`}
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
