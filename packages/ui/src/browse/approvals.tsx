import type { Approval } from "@taskflow/server/api/types";
import { UserCheck } from "lucide-react";
import type { ReactNode } from "react";
import { useAction, useApi, useMayOperate } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button } from "../components/controls.js";
import { openDialog } from "../components/dialog.js";
import { Empty, Loaded } from "../components/feedback.js";
import { DagLink, InstanceLink, RunLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { RelativeTime, Time } from "../components/time.js";
import { placeUrl } from "../lib/urls.js";
import { ApprovalDialog } from "../tasks/actions.js";

function AnswerButton({
  approval: { dagId, runId, taskId, mapIndex, prompt, attempt },
}: {
  approval: Approval;
}): ReactNode {
  const open = useAction(async () => {
    const { build } = await call("getRun", { runId, tasks: false });
    const { form } = await call("getTask", { dagId, taskId, build });
    openDialog(<ApprovalDialog place={{ runId, taskId, mapIndex }} prompt={prompt} attempt={attempt} form={form} />);
  });
  return (
    useMayOperate(dagId) && (
      <Button className="compact" onClick={open.run}>
        Answer
      </Button>
    )
  );
}

const COLUMNS: Column<Approval>[] = [
  { title: "Question", width: "3fr", cell: ({ prompt }) => <Clipped text={prompt} /> },
  { title: "DAG", width: "1fr", optional: true, cell: ({ dagId }) => <DagLink dagId={dagId} /> },
  {
    title: "Run",
    width: 132,
    cell: ({ runId, logicalDate }) => (
      <span className="lines">
        <RunLink runId={runId} />
        <span className="muted small clip">
          <Time at={logicalDate} />
        </span>
      </span>
    ),
  },
  { title: "Task", width: "1fr", optional: true, cell: (approval) => <InstanceLink place={approval} /> },
  {
    title: "Approvers",
    width: "1fr",
    optional: true,
    cell: ({ approvers }) => <Clipped text={approvers?.join(", ") ?? "Any operator"} />,
  },
  { title: "Asked", width: 80, optional: true, cell: ({ since }) => <RelativeTime at={since} /> },
  { title: "Actions", width: 70, actions: true, cell: (approval) => <AnswerButton approval={approval} /> },
];

/** The approvals that wait for an answer, across all runs. */
export function ApprovalsPage(): ReactNode {
  const empty = (
    <Empty icon={UserCheck} title="Nothing is waiting for you">
      A run that reaches an <code>approval()</code> waits here for an answer.
    </Empty>
  );
  return (
    <Page title="Approvals" summary="Runs that wait for a person.">
      <Loaded query={useApi("listApprovals", {})}>
        {({ items }) => (
          <Table
            label="Approvals"
            columns={COLUMNS}
            rows={items}
            rowKey={placeUrl}
            rowHeight={52}
            href={placeUrl}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}
