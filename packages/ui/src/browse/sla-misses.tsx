import type { SlaMiss } from "@taskflow/server/api/types";
import { AlarmClock } from "lucide-react";
import type { ReactNode } from "react";
import { usePages } from "../api/queries.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { TextFilter } from "../components/filters.js";
import { DagLink, InstanceLink, RunLink } from "../components/links.js";
import { Page } from "../components/page.js";

import { Table, type Column } from "../components/table.js";
import { Time } from "../components/time.js";
import { useSearchFields } from "../lib/location.js";
import { STATE_LABELS } from "../lib/states.js";
import { placeUrl } from "../lib/urls.js";

const COLUMNS: Column<SlaMiss>[] = [
  { title: "Deadline", width: 142, cell: ({ deadline }) => <Time at={deadline} /> },
  { title: "DAG", width: "1fr", cell: ({ dagId }) => <DagLink dagId={dagId} /> },
  { title: "Task", width: "1fr", cell: (miss) => <InstanceLink place={miss} /> },
  { title: "Run", width: "1fr", optional: true, cell: ({ runId }) => <RunLink runId={runId} /> },
  { title: "State at the deadline", width: 140, optional: true, cell: ({ state }) => STATE_LABELS[state] },
];

/** The tasks and runs that missed their SLA. */
export function SlaMissesPage(): ReactNode {
  const { dag } = useSearchFields();
  const misses = usePages("listSlaMisses", { dagId: dag });
  const empty = dag ? (
    <NoMatches things="misses" />
  ) : (
    <Empty icon={AlarmClock} title="No SLA was missed">
      A task or DAG with an <code>sla</code> is listed here the moment that it is late.
    </Empty>
  );
  return (
    <Page title="SLA misses" summary="Tasks and runs that had not succeeded by their deadline.">
      <div className="toolbar">
        <TextFilter name="dag" label="DAG id" />
      </div>
      <Loaded query={misses}>
        {(rows) => (
          <Table
            label="SLA misses"
            columns={COLUMNS}
            rows={rows}
            rowKey={placeUrl}
            href={placeUrl}
            onEnd={misses.more}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}
