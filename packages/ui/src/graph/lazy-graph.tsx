import { lazy, Suspense, type ReactNode } from "react";
import { Loading } from "../components/feedback.js";
import type { GraphViewProps } from "./graph-view.js";

const GraphView = lazy(() => import("./graph-view.js"));

/** The graph, whose libraries load only when it is first shown. */
export function LazyGraph(props: GraphViewProps): ReactNode {
  return (
    <Suspense fallback={<Loading />}>
      <GraphView {...props} />
    </Suspense>
  );
}
