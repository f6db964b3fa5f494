import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { Notice } from "../components/feedback.js";
import { StateIcon } from "../components/state.js";
import { instanceName, placeUrl, type Place } from "../lib/urls.js";

/** Why an instance or a run is in its state, followed back to the cause. */
export function Why({ place }: { place: Place }): ReactNode {
  const input = { runId: place.runId, taskId: place.taskId ?? undefined, map: place.mapIndex?.join(".") || undefined };
  const [first, ...causes] = useApi("why", input).data?.steps ?? [];
  if (!first) return null;
  return (
    <Notice>
      {first.text}
      {causes.map((step, index) => (
        <div key={index} className="why-step" style={{ marginLeft: 12 * Math.min(4, Math.max(0, step.depth - 1)) }}>
          <StateIcon state={step.state} />
          <span>
            <Link className="link" href={placeUrl(step)}>
              {instanceName(step.taskId ?? step.runId, step.mapIndex)}
            </Link>{" "}
            {step.text}
          </span>
        </div>
      ))}
    </Notice>
  );
}
