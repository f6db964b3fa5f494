import type { Attention, Dag, DagCounts } from "@taskflow/server/api/types";
import { AlarmClock, CircleX, ServerOff, UserCheck, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { formatNumber } from "../lib/format.js";
import { setFilter, useSearchFields } from "../lib/location.js";

const ATTENTIONS: Record<Attention, { text: string; tone: string; icon: LucideIcon; meaning: string }> = {
  failing: {
    text: "Failing",
    tone: "bad",
    icon: CircleX,
    meaning: "Its latest run to end failed, or its schedule cannot start one",
  },
  noWorker: {
    text: "No worker",
    tone: "bad",
    icon: ServerOff,
    meaning: "A task waits in a queue that no worker serves",
  },
  late: {
    text: "Late",
    tone: "warning",
    icon: AlarmClock,
    meaning: "A run is past an SLA, or still queued at the following tick",
  },
  approval: { text: "Needs approval", tone: "info", icon: UserCheck, meaning: "A run waits for a person's answer" },
};

/** Why a DAG needs a person. */
export function AttentionTags({ dag }: { dag: Dag }): ReactNode {
  return dag.attention.map((each) => {
    const { text, tone, meaning } = ATTENTIONS[each];
    const scheduleError = each === "failing" ? dag.scheduleError : null;
    return (
      <span key={each} className="tag" data-tone={tone} title={scheduleError ?? meaning}>
        {scheduleError ? "Schedule failed" : text}
      </span>
    );
  });
}

/** How many DAGs need a person, for each reason. Each count is also the filter for those DAGs. */
export function AttentionCounts({ counts }: { counts: DagCounts | undefined }): ReactNode {
  const { attention } = useSearchFields();
  return (
    <div className="attention-counts" role="group" aria-label="Needs attention">
      {Object.entries(ATTENTIONS).map(([name, { text, tone, icon: Icon, meaning }]) => {
        const count = counts && (counts.attention[name as Attention] ?? 0);
        return (
          <button
            key={name}
            type="button"
            title={meaning}
            data-tone={count ? tone : "none"}
            aria-pressed={name === attention}
            onClick={() => setFilter("attention", name === attention ? undefined : name)}
          >
            <Icon />
            <strong className="number">{count === undefined ? "–" : formatNumber(count)}</strong>{" "}
            <span className="clip">{text}</span>
          </button>
        );
      })}
    </div>
  );
}
