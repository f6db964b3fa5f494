/** The work of the commands that mostly end at once. It is built as one file, in which each part still loads lazily. */
import { tolerateClosedPipes } from "./output.js";

// That file has its own `outputClosed`.
tolerateClosedPipes();

export const actions = {
  assets: () => import("./operating/assets.js"),
  connections: () => import("./secrets/connections.js"),
  dags: () => import("./operating/dags.js"),
  diff: () => import("./authoring/diff.js"),
  edits: () => import("./operating/edits.js"),
  graph: () => import("./authoring/graph.js"),
  logs: () => import("./operating/logs.js"),
  pools: () => import("./operating/pools.js"),
  runs: () => import("./operating/runs.js"),
  simulate: () => import("./operating/simulate.js"),
  variables: () => import("./secrets/variables.js"),
  why: () => import("./operating/why.js"),
  xcom: () => import("./operating/xcom.js"),
};
