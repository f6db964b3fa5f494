/** What a clear, a mark or a resume would do, for its dialog. */
import type { Affected } from "@taskflow/server/api/types";
import type { UseQueryResult } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { Loading, Notice } from "../components/feedback.js";
import { CheckField } from "../components/field.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { formatNumber, plural } from "../lib/format.js";
import { STATE_LABELS } from "../lib/states.js";
import { instanceName } from "../lib/urls.js";

const AFFECTED: Column<string>[] = [{ title: "Instance", width: "1fr", cell: (name) => <Clipped text={name} /> }];
const MOST_NAMED = 5;

/** Which build will run and, if that is not the run's own, what differs. */
export function BuildChanges({
  build,
  previousBuild,
  changes = [],
  subject = "The run",
}: Pick<Affected, "build" | "previousBuild" | "changes"> & { subject?: string }): ReactNode {
  if (!previousBuild) {
    return (
      <p className="muted">
        {subject} stays on its build, <code>{build}</code>.
      </p>
    );
  }
  const list = (some: string[]): ReactNode => (
    <ul>
      {some.map((change, index) => (
        <li key={index}>{change}</li>
      ))}
    </ul>
  );
  return (
    <Notice>
      {subject} will move from build <code>{previousBuild}</code> to the current one, <code>{build}</code>.
      {list(changes.slice(0, MOST_NAMED))}
      {changes.length > MOST_NAMED && (
        <details>
          <summary>{plural(changes.length - MOST_NAMED, "more change")}</summary>
          {list(changes.slice(MOST_NAMED))}
        </details>
      )}
    </Notice>
  );
}

export function UnbuiltNotice({ unbuilt }: { unbuilt: boolean | undefined }): ReactNode {
  if (!unbuilt) return null;
  return (
    <Notice tone="warning">
      The sources on the server have edits that the current build lacks, so those will not run. Run{" "}
      <code>taskflow build</code> there first.
    </Notice>
  );
}

export function OriginalField({
  checked,
  onChange,
}: {
  checked: boolean;
  onChange: (checked: boolean) => void;
}): ReactNode {
  return (
    <CheckField
      label="Keep the original build"
      hint="Runs the code that the run has now, without any fix that was deployed since."
      checked={checked}
      onChange={(event) => onChange(event.target.checked)}
    />
  );
}

interface PreviewProps {
  query: UseQueryResult<Affected>;
  empty: string;
}

/** A preview that follows the run. The dialog covers the page, so it also warns if the run ends or starts again. */
export function EditPreview({ runId, ...preview }: PreviewProps & { runId: string }): ReactNode {
  const run = useApi("getRun", { runId, tasks: false }).data;
  const [opened] = useState(run);
  return (
    <>
      {run && opened && run.endedAt !== opened.endedAt && (
        <Notice tone="warning">
          The run has changed since you opened this. Its state is now: {STATE_LABELS[run.state]}.
        </Notice>
      )}
      <Changes {...preview} />
    </>
  );
}

/** The instances that would change, those that would be stale and the build; or why the command would be refused. */
function Changes({ query, empty }: PreviewProps): ReactNode {
  if (query.error) return <Notice tone="warning">{query.error.message}</Notice>;
  if (!query.data) return <Loading />;
  const { total, affected, stale, previousBuild } = query.data;
  const names = (some: Affected["affected"]): string[] =>
    some.map(({ taskId, mapIndex }) => instanceName(taskId, mapIndex));
  return (
    <>
      <div className="dialog-table">
        <Table
          label="Preview"
          columns={AFFECTED}
          rows={names(affected)}
          rowKey={(name) => name}
          rowHeight={32}
          empty={<p className="muted padded">{empty}</p>}
        />
      </div>
      {total > affected.length && <p className="muted">And {formatNumber(total - affected.length)} more.</p>}
      {stale && stale.total > 0 && (
        <Notice tone="warning">
          {plural(stale.total, "instance")} will keep what came of the old result, and show as stale:{" "}
          {names(stale.affected.slice(0, MOST_NAMED)).join(", ")}
          {stale.total > MOST_NAMED && " and more"}.
        </Notice>
      )}
      {(total > 0 || previousBuild) && <BuildChanges {...query.data} />}
      <UnbuiltNotice unbuilt={query.data.unbuilt} />
    </>
  );
}
