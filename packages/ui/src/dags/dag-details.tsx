import type { DagDetail } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { Json } from "../components/code.js";
import { Facts, Section } from "../components/page.js";
import { RelativeTime, Time } from "../components/time.js";
import { formatNumber } from "../lib/format.js";
import { Options } from "../tasks/options.js";
import { hasTicks } from "./schedule.js";

function NextTicks({ dagId }: { dagId: string }): ReactNode {
  const ticks = useApi("nextTicks", { dagId }).data?.items ?? [];
  if (ticks.length === 0) return null;
  return (
    <Section title="Next ticks">
      <ol className="list">
        {ticks.map(({ logicalDate }) => (
          <li key={logicalDate} className="row">
            <Time at={logicalDate} />
            <span className="push muted">
              <RelativeTime at={logicalDate} />
            </span>
          </li>
        ))}
      </ol>
    </Section>
  );
}

/** A DAG's settings, coming ticks and params schema. */
export function DagDetails({ dag }: { dag: DagDetail }): ReactNode {
  const { schedule } = dag;
  return (
    <div className="scroll padded sections">
      <div className="stack sectioned">
        <Section title="About">
          <Facts
            facts={{
              Description: dag.description,
              Owner: dag.owner,
              Tags: dag.tags.join(", "),
              Tasks: formatNumber(dag.taskCount),
              Schedule: dag.scheduleText ?? "Manual",
              Cron: schedule && "cron" in schedule && <code>{[schedule.cron].flat().join("; ")}</code>,
              "Days left out": schedule && "except" in schedule && schedule.except?.join(", "),
              "Time zone": dag.timezone,
              Build: <code>{dag.build}</code>,
            }}
          />
        </Section>
        <Options options={dag.options} policy={dag.policy} />
        {hasTicks(dag) && <NextTicks dagId={dag.dagId} />}
      </div>
      <Section title="Params schema">
        {dag.params ? <Json value={dag.params} /> : <p className="muted">This DAG declares no params.</p>}
      </Section>
    </div>
  );
}
