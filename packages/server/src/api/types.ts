/** The API as types alone, for the web app and the client. */
import type { z } from "zod";
import type { routes } from "./routes.js";

export type { ErrorInfo, FieldIssue } from "@taskflow/sdk/errors";
export type { MapIndex, RunState, TaskState } from "@taskflow/sdk/states";
export type {
  Answer,
  Approval,
  Asset,
  AssetEvent,
  AssetTrigger,
  AssetWait,
  Attempt,
  Attention,
  Backfill,
  Calendar,
  Dag,
  DagCounts,
  DagDetail,
  Delivery,
  Forecast,
  Graph,
  GraphTask,
  GridRun,
  Instance,
  InstanceDetail,
  InstanceRef,
  LastRun,
  Lineage,
  LogMatch,
  LogRange,
  Note,
  Page,
  Outlook,
  Pool,
  PoolDetail,
  Queue,
  Reason,
  Rerun,
  RerunPreview,
  Run,
  RunLink,
  RunsChanged,
  RunTask,
  RunWithTasks,
  SlaMiss,
  SlotHolder,
  Source,
  StateCounts,
  TaskDefinition,
  TaskSummary,
  TaskTrend,
  Tick,
  Timeline,
  Trends,
  Waiter,
  Why,
  WhyStep,
  XCom,
} from "@taskflow/runtime/api";
export type * from "./shapes.js";

type Routes = typeof routes;

/** The id of an operation, such as `getRun`. */
export type Operation = keyof Routes;

type PathParams<Path> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? Record<Name, string> & PathParams<Rest>
  : unknown;

type Fields<Route, Part extends string> = Route extends Record<Part, infer Schema> ? z.output<Schema> : unknown;

/** An operation's path parameters, query and body, as one object. */
export type Input<Name extends Operation> = PathParams<Routes[Name]["path"]> &
  Fields<Routes[Name], "query"> &
  Fields<Routes[Name], "body">;

/** What an operation answers or, for a stream, the data of each event. */
export type Output<Name extends Operation> = z.output<Routes[Name]["response"]>;

/** An operation's method and path, such as `GET /runs/{runId}`. */
export type Endpoint<Name extends Operation> = `${Uppercase<Routes[Name]["method"]>} ${Routes[Name]["path"]}`;

/** The operations that answer with server-sent events. */
export type EventOperation = {
  [Name in Operation]: Routes[Name] extends { stream: "events" } ? Name : never;
}[Operation];
