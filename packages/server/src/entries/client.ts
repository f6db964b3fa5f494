/** `taskflow-ts/client`: starts and follows the runs of a `taskflow serve`, over `fetch`. */
import { decode, encode } from "@taskflow/sdk/codec";
import { isFinal } from "@taskflow/sdk/states";
import type { Run, ServerEvent } from "../api/types.js";
import { createTransport, TaskflowApiError, type Transport } from "../client/transport.js";

export type * from "../api/types.js";
export { TaskflowApiError };

/** Each DAG's `params` and `result`, by id. The `types.d.ts` that `taskflow build` writes fills it in. */
export interface DagRegistry {}

type Known<Dags> = [keyof Dags] extends [never] ? Record<string, { params: unknown; result: unknown }> : Dags;
type DagId<Dags> = keyof Known<Dags> & string;
type Part<Dags, Id extends DagId<Dags>, Name extends string> =
  Known<Dags>[Id] extends Record<Name, infer Type> ? Type : unknown;
/** Params may be left out if the DAG needs none. */
type StartArguments<Params> = {} extends Params
  ? [params?: Params, options?: StartOptions]
  : [params: Params, options?: StartOptions];

/** The options of `createClient`. */
export interface ClientOptions {
  /** The server's address. Default: `TASKFLOW_URL`, or `http://127.0.0.1:8080`. */
  url?: string | undefined;
  /** Default: `TASKFLOW_TOKEN`. */
  token?: string | undefined;
}

/** The options of a call that waits. */
export interface WaitOptions {
  /** Stops the waiting, not the run. Default: none. */
  signal?: AbortSignal | undefined;
}

/** The options of a call that starts a run. */
export interface StartOptions extends WaitOptions {
  /** A second start of the DAG with this key gives the first run. Default: none. */
  idempotencyKey?: string | undefined;
  /** Default: now. */
  logicalDate?: Date | undefined;
}

/** A run that ended in failure or was cancelled. */
export class RunFailedError extends Error {
  override readonly name = "RunFailedError";

  constructor(readonly run: Run) {
    const outcome = run.state === "cancelled" ? "was cancelled" : "failed";
    super(`Run ${run.runId} of DAG "${run.dagId}" ${outcome}.${run.error ? ` ${run.error.message}` : ""}`);
  }
}

/** What `createClient` gives. `call` and `stream` reach every operation of the API by its id. */
export interface Client<Dags = DagRegistry> extends Transport {
  /** Starts a run and resolves with its result. Rejects with a `RunFailedError` unless it succeeds. */
  run<Id extends DagId<Dags>>(
    dagId: Id,
    ...rest: StartArguments<Part<Dags, Id, "params">>
  ): Promise<Part<Dags, Id, "result">>;
  /** Starts a run, and resolves once it is stored. */
  trigger<Id extends DagId<Dags>>(dagId: Id, ...rest: StartArguments<Part<Dags, Id, "params">>): Promise<Run>;
  /** Resolves once the run has ended, in whatever state. It outlasts a restart of the server of up to a minute. */
  wait(runId: string, options?: WaitOptions): Promise<Run>;
  /** Waits for a run, and resolves with its result. Rejects with a `RunFailedError` unless it succeeds. */
  result<Id extends DagId<Dags>>(runId: string, options?: WaitOptions): Promise<Part<Dags, Id, "result">>;
  /** Yields changes of state: by default all of them. */
  events(options?: WaitOptions & { dagId?: string; runId?: string }): AsyncGenerator<ServerEvent>;
}

const WAIT_SECONDS = 25;
const RETRY_MS = 500;
const MOST_RETRIES = 120;

/** A client of the server at `url`. */
export function createClient<Dags = DagRegistry>(options: ClientOptions = {}): Client<Dags> {
  const { url = process.env.TASKFLOW_URL ?? "http://127.0.0.1:8080", token = process.env.TASKFLOW_TOKEN } = options;
  if (!token) throw new Error("The Taskflow client needs a token. Pass `token`, or set TASKFLOW_TOKEN.");
  const { call, stream } = createTransport(url, token);

  async function trigger(dagId: string, params: unknown = {}, start: StartOptions = {}): Promise<Run> {
    const { idempotencyKey, logicalDate, signal } = start;
    const encodedParams = encode(params, "params");
    return call(
      "triggerRun",
      { dagId, encodedParams, idempotencyKey, logicalDate: logicalDate?.toISOString() },
      signal,
    );
  }

  async function wait(runId: string, { signal }: WaitOptions = {}, format?: "encoded"): Promise<Run> {
    for (let retries = 0; ;) {
      try {
        const run = await call("getRun", { runId, tasks: false, wait: WAIT_SECONDS, format }, signal);
        if (isFinal(run.state)) return run;
        retries = 0;
      } catch (error) {
        // fetch reports a lost connection as a TypeError, and a proxy as 502 to 504.
        const lost = error instanceof TypeError || (error instanceof TaskflowApiError && error.status > 501);
        if (!lost || ++retries > MOST_RETRIES) throw error;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  async function result(runId: string, waiting: WaitOptions = {}): Promise<unknown> {
    const run = await wait(runId, waiting, "encoded");
    if (run.state !== "success") throw new RunFailedError(run);
    return decode(run.result as string);
  }

  const client: Client<Record<string, { params: unknown; result: unknown }>> = {
    call,
    stream,
    trigger,
    wait: (runId, waiting) => wait(runId, waiting),
    result,
    run: async (dagId, params, start) => result((await trigger(dagId, params, start)).runId, start),
    events: ({ signal, ...filter } = {}) => stream("events", filter, signal),
  };
  return client as Client<Dags>;
}
