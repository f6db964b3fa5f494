import type { Graph } from "@taskflow/server/api/types";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Loaded } from "../components/feedback.js";
import { Lazy } from "../components/lazy.js";

/** The graph, whose libraries load only when it is first shown, alongside its data. */
export function LazyGraph({ graph, runId }: { graph: UseQueryResult<Graph>; runId: string | undefined }): ReactNode {
  return (
    <Lazy name="graphView" load={() => import("./graph-view.js")}>
      {({ GraphView }) => <Loaded query={graph}>{(graph) => <GraphView graph={graph} runId={runId} />}</Loaded>}
    </Lazy>
  );
}
