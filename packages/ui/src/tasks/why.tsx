import type { WhyStep } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { Notice } from "../components/feedback.js";
import { StateIcon } from "../components/state.js";
import { instanceName, placeUrl, type Place } from "../lib/urls.js";

const DEEPEST_INDENT = 4;

/** A step that starts with the name of an instance leads to it. */
function Cause({ step }: { step: WhyStep }): ReactNode {
  const name = step.taskId === null ? `Run ${step.runId}` : instanceName(step.taskId, step.mapIndex);
  const named = step.text.startsWith(name);
  return (
    <div className="why-step" style={{ marginLeft: 12 * Math.min(DEEPEST_INDENT, Math.max(0, step.depth - 1)) }}>
      {named && <StateIcon state={step.state} />}
      <span>
        {named && (
          <Link className="link" href={placeUrl(step)}>
            {name}
          </Link>
        )}
        {named ? step.text.slice(name.length) : step.text}
      </span>
    </div>
  );
}

/** Why an instance or a run is in its state, followed back to the cause. */
export function Why({ place }: { place: Place }): ReactNode {
  const input = { runId: place.runId, taskId: place.taskId ?? undefined, map: place.mapIndex?.join(".") || undefined };
  const [first, ...causes] = useApi("why", input).data?.steps ?? [];
  if (!first) return null;
  return (
    <Notice>
      {first.text}
      {causes.map((step, index) => (
        <Cause key={index} step={step} />
      ))}
    </Notice>
  );
}
