import type { XCom } from "@taskflow/server/api/types";
import { ArrowLeftRight } from "lucide-react";
import type { ReactNode } from "react";
import { usePages } from "../api/queries.js";
import { Dialog, openDialog } from "../components/dialog.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { TextFilter } from "../components/filters.js";
import { DagLink, InstanceLink, RunLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { NONE, RelativeTime } from "../components/time.js";
import { formatBytes } from "../lib/format.js";
import { useSearchFields } from "../lib/location.js";
import { instanceName, placeUrl } from "../lib/urls.js";
import { previewText, XComValue } from "../tasks/xcoms.js";

function show(xcom: XCom): void {
  openDialog(
    <Dialog title={`${xcom.key} of ${instanceName(xcom.taskId, xcom.mapIndex)}`}>
      <div className="dialog-body stack">
        <p className="row muted nowrap">
          Run <RunLink runId={xcom.runId} />
        </p>
        <XComValue xcom={xcom} />
      </div>
    </Dialog>,
  );
}

const COLUMNS: Column<XCom>[] = [
  { title: "DAG", width: "1fr", optional: true, cell: ({ dagId }) => <DagLink dagId={dagId} /> },
  { title: "Run", width: "1.4fr", cell: ({ runId }) => <RunLink runId={runId} /> },
  { title: "Task", width: "1.2fr", cell: (xcom) => <InstanceLink place={xcom} /> },
  { title: "Key", width: "1fr", cell: ({ key }) => <Clipped text={key} /> },
  {
    title: "Value",
    width: "2.5fr",
    cell: (xcom) => (
      <button type="button" className="mono muted clip" title="Show the value" onClick={() => show(xcom)}>
        {previewText(xcom) ?? "Too large to show here"}
      </button>
    ),
  },
  { title: "Size", width: 60, optional: true, cell: ({ bytes }) => (bytes === null ? NONE : formatBytes(bytes)) },
  { title: "Written", width: 80, optional: true, cell: ({ createdAt }) => <RelativeTime at={createdAt} /> },
];

/** The results and pushed values of every run. */
export function XComsPage(): ReactNode {
  const { dag, run, task, key } = useSearchFields();
  const xcoms = usePages("listXComs", { dagId: dag, runId: run, taskId: task, key });
  const empty =
    (dag ?? run ?? task ?? key) ? (
      <NoMatches things="values" />
    ) : (
      <Empty icon={ArrowLeftRight} title="No XCom values yet">
        What tasks return, or pass to <code>xcom.push</code>, appears here.
      </Empty>
    );
  return (
    <Page title="XComs" summary="What tasks returned and pushed. A filter takes a whole id or key.">
      <div className="toolbar">
        <TextFilter name="dag" label="DAG id" />
        <TextFilter name="run" label="Run id" />
        <TextFilter name="task" label="Task id" />
        <TextFilter name="key" label="Key" />
      </div>
      <Loaded query={xcoms}>
        {(rows) => (
          <Table
            label="XComs"
            columns={COLUMNS}
            rows={rows}
            rowKey={(xcom) => placeUrl(xcom, { key: xcom.key })}
            onEnd={xcoms.more}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}
