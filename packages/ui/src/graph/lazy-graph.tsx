import type { Graph } from "@taskflow/server/api/types";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Loaded } from "../components/feedback.js";

/**
 * The graph, whose libraries load only when it is first shown, alongside its data.
 * This does not use `lazy`, because React holds a suspended view back for 300 ms.
 */
export function LazyGraph({ graph, runId }: { graph: UseQueryResult<Graph>; runId: string | undefined }): ReactNode {
  const code = useQuery({
    queryKey: ["graphView", {}],
    queryFn: () => import("./graph-view.js"),
    staleTime: "static",
    gcTime: Infinity,
    structuralSharing: false,
  });
  return (
    <Loaded query={code}>
      {({ GraphView }) => <Loaded query={graph}>{(graph) => <GraphView graph={graph} runId={runId} />}</Loaded>}
    </Loaded>
  );
}
