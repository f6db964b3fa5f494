import type { ReactNode } from "react";
import { Link } from "wouter";
import { assetUrl, dagUrl, instanceName, placeUrl, runUrl, type Place } from "../lib/urls.js";

/** A DAG's id, leading to its page. */
export function DagLink({ dagId }: { dagId: string }): ReactNode {
  return (
    <Link className="name clip" href={dagUrl(dagId)} title={dagId}>
      {dagId}
    </Link>
  );
}

/** An asset's URI, leading to its page. */
export function AssetLink({ uri }: { uri: string }): ReactNode {
  return (
    <Link className="link mono clip" href={assetUrl(uri)} title={uri}>
      {uri}
    </Link>
  );
}

/** A run's id, leading to its page. */
export function RunLink({ runId }: { runId: string }): ReactNode {
  return (
    <Link className="link mono clip" href={runUrl(runId)} title={runId}>
      {runId}
    </Link>
  );
}

/** An instance's name, leading to its panel. */
export function InstanceLink({ place }: { place: Place }): ReactNode {
  const name = place.taskId === null ? "Whole run" : instanceName(place.taskId, place.mapIndex);
  return (
    <Link className="link clip" href={placeUrl(place)} title={name}>
      {name}
    </Link>
  );
}
