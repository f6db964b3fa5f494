import type { Worker } from "@taskflow/server/api/types";
import { Server } from "lucide-react";
import type { ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { Empty, Loaded, Notice } from "../components/feedback.js";
import { DagLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { RelativeTime } from "../components/time.js";
import { plural } from "../lib/format.js";
import { Usage } from "./usage.js";

/** No event says that a worker came or went. */
const POLL_MS = 3000;

const COLUMNS: Column<Worker>[] = [
  {
    title: "Worker",
    width: "1.4fr",
    cell: ({ name, draining }) => (
      <>
        <Clipped className="name" text={name} />
        {draining && (
          <span className="tag" data-tone="warning">
            Draining
          </span>
        )}
      </>
    ),
  },
  {
    title: "Tasks running",
    width: "1.6fr",
    cell: ({ running, concurrency }) => <Usage used={running} of={concurrency} />,
  },
  { title: "Queues", width: "1fr", cell: ({ queues }) => <Clipped text={queues.join(", ")} /> },
  {
    title: "Host",
    width: "1.4fr",
    optional: true,
    cell: ({ host, pid }) => <Clipped className="muted" text={`${host}, process ${pid}`} />,
  },
  { title: "Started", width: 80, optional: true, cell: ({ startedAt }) => <RelativeTime at={startedAt} /> },
];

const MOST_NAMED_DAGS = 5;

function UnservedQueues(): ReactNode {
  const queues = useApi("listQueues", {}, { refetchInterval: POLL_MS }).data?.items ?? [];
  return (
    <div className="page-notices">
      {queues
        .filter(({ workers }) => workers === 0)
        .map(({ name, waiting, dagIds }) => (
          <Notice key={name} tone={waiting > 0 ? "bad" : "warning"}>
            <p>
              No worker serves the queue <strong>{name}</strong>
              {waiting > 0 && `, which has ${plural(waiting, "instance")} waiting`}. Start one with{" "}
              <code>taskflow worker -q {name}</code>.
            </p>
            {dagIds.length > 0 && (
              <p className="row wrap muted">
                Used by
                {dagIds.slice(0, MOST_NAMED_DAGS).map((dagId) => (
                  <DagLink key={dagId} dagId={dagId} />
                ))}
                {dagIds.length > MOST_NAMED_DAGS && `and ${dagIds.length - MOST_NAMED_DAGS} more`}
              </p>
            )}
          </Notice>
        ))}
    </div>
  );
}

/** The remote workers that are alive, under the queues that none of them serves. */
export function WorkersPage(): ReactNode {
  const empty = (
    <Empty icon={Server} title="No remote workers">
      Without a broker, tasks run on the server's own machine. With one, start workers with <code>taskflow worker</code>
      .
    </Empty>
  );
  return (
    <Page title="Workers" summary="Processes that take tasks from the broker's queues.">
      <UnservedQueues />
      <Loaded query={useApi("listWorkers", {}, { refetchInterval: POLL_MS })}>
        {({ items }) => <Table label="Workers" columns={COLUMNS} rows={items} rowKey={({ id }) => id} empty={empty} />}
      </Loaded>
    </Page>
  );
}
