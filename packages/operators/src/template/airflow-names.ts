/** The names that Airflow gives a template. */
import { connection, type Connection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import { EVENT_NAMES, PULL_PARAMETERS, RUN_NAMES, type PROJECT_NAMES } from "@taskflow/sdk/jinja/names";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { currentScope, findScope, type PreviousRun, type TaskContext } from "@taskflow/sdk/scope";
import { variableOverride } from "@taskflow/sdk/secret-rules";
import { RESULT_KEY } from "@taskflow/sdk/states";
import { missingVariable } from "@taskflow/sdk/variable";
import { MACROS } from "./airflow-macros.js";
import { fromJs } from "./convert.js";
import { Moment } from "./dates/moment.js";
import { DATE_FORMS } from "./dates/strftime.js";
import { DAY } from "./dates/timedelta.js";
import { refuse } from "./error.js";
import { callable, Fields, Lookup, own, type Result } from "./python/callable.js";
import { Dict, isCollection } from "./python/containers.js";
import { readJson, writeJson } from "./python/json.js";
import { countOf, defined, itemsOf, Missing, print, textOf, type Value } from "./python/values.js";

type Table<Names extends readonly string[], Entry> = Record<Names[number], Entry>;

/** `var.value`, `var.json` or `conn`. */
class Stored extends Lookup {
  constructor(
    readonly kind: string,
    private readonly read: (key: string) => Promise<Value>,
  ) {
    super();
  }

  async find(name: string, isCalled: boolean): Promise<Value> {
    if (!isCalled || name !== "get") return this.read(name);
    return callable("key default?", async (key, fallback?: Value) => {
      const found = await this.read(textOf(key));
      return found instanceof Missing && fallback !== undefined ? fallback : found;
    });
  }
}

function variables(read: (text: string, key: string) => Value): Stored {
  return new Stored("the Variables (name one)", async (key) => {
    const scope = findScope();
    const stored = scope ? await scope.getVariable(key) : variableOverride(key);
    return stored ? read(stored.text, key) : new Missing(missingVariable(key).message);
  });
}

function parseVariable(text: string, key: string): Value {
  const value = readJson(text);
  return value === undefined ? refuse(`Variable "${key}" is not JSON. Read its text with var.value.`) : value;
}

function connectionFields({ id, url, type, host, port, login, password, database, extra }: Connection): Fields {
  // Airflow keeps extras that are not all text as JSON, under this key.
  const options = (extra.__extra__ && readJson(extra.__extra__)) || new Dict(Object.entries(extra));
  const json = extra.__extra__ ?? writeJson(options, { sortsKeys: false, escaped: /[^ -~]/g });
  return new Fields("a connection (name one of its fields)", {
    conn_id: id,
    conn_type: type === "postgresql" ? "postgres" : type.replaceAll("-", "_"),
    host,
    port: fromJs(port),
    login: login ?? null,
    password: password ?? null,
    schema: database,
    extra: Object.keys(extra).length > 0 ? json : null,
    extra_dejson: options,
    get_uri: callable("", () => url),
  });
}

async function findConnection(id: string): Promise<Value> {
  try {
    return connectionFields(await connection(id));
  } catch (error) {
    if (error instanceof TaskflowError && error.kind === "not_found") return new Missing(error.message);
    throw error;
  }
}

const PROJECT: Table<typeof PROJECT_NAMES, Value> = {
  macros: MACROS,
  var: new Fields("the Variables", { value: variables((text) => text), json: variables(parseVariable) }),
  conn: new Stored("the connections (name one)", findConnection),
};

async function pull(
  context: TaskContext | undefined,
  tasks: Value = null,
  key: Value = null,
  fallback?: Value,
  index: Value = null,
): Promise<Value> {
  if (!context) refuse("xcom_pull works only in a running task, not in a callback.");
  if (isCollection(index))
    return Promise.all(itemsOf(index).map((each) => pull(context, tasks, key, fallback ?? null, each)));
  if (isCollection(tasks))
    return Promise.all(itemsOf(tasks).map((each) => pull(context, each, key, fallback ?? null, index)));
  const task = print(defined(tasks) ?? context.taskId);
  const name = print(defined(key) ?? RESULT_KEY);
  const value = await context.xcom.pull({
    task,
    ...(name !== RESULT_KEY && { key: name }),
    ...((index ?? -1n) !== -1n && { mapIndex: [countOf(index)] }),
  });
  if (value !== undefined) return fromJs(value);
  if (fallback !== undefined) return fallback;
  const what = name === RESULT_KEY ? "no result" : `no XCom "${name}"`;
  return new Missing(
    `task "${task}" has ${what} in this run. Make it run first, or give xcom_pull a default=.`,
    "none",
  );
}

/** A running task, or the event that a notifier was given. */
type Run = TaskContext | CallbackEvent;

const dateOf = (run: Run): Moment => Moment.fromDate(run.logicalDate);
const ofTask = (value: string | number | undefined): Value =>
  value === undefined ? new Missing("this event is about a run, so it has no task.") : fromJs(value);

function intervalEdge(edge: "start" | "end"): Value {
  const date = findScope()?.context?.dataInterval[edge];
  return date ? Moment.fromDate(date) : new Missing("the data interval is known only in a running task.");
}

/** A time of the last run that succeeded before this one, or `None`. */
function previous(time: keyof PreviousRun): (run: Run) => Promise<Value> {
  return async ({ dagId, logicalDate }) => {
    const found =
      (await currentScope("A template's prev_ name").previousSuccess(dagId, logicalDate.getTime()))?.[time] ?? null;
    return found === null ? null : Moment.fromDate(new Date(found));
  };
}

function taskInstance(run: Run): Fields {
  const context = findScope()?.context;
  const inNotifier = (value: string | false): Value => value || new Missing("that field is known only in a notifier.");
  return new Fields("a task instance", {
    dag_id: run.dagId,
    task_id: ofTask(run.taskId),
    // These are getters so that `cache` counts them as read only if the template reads them.
    get run_id() {
      return run.runId;
    },
    get try_number() {
      return ofTask(run.attempt);
    },
    get map_index() {
      return BigInt(run.mapIndex?.at(-1) ?? -1);
    },
    xcom_pull: callable(`${PULL_PARAMETERS.join("? ")}?`, (...args) => pull(context, ...args)),
    state: inNotifier("state" in run && typeof run.state === "string" && run.state),
    log_url: inNotifier("logUrl" in run && run.logUrl),
  });
}

const RUN: Table<typeof RUN_NAMES, (run: Run) => Result> = {
  params: (run) => fromJs(run.params),
  ti: taskInstance,
  task_instance: taskInstance,
  task: (run) => new Fields("a task", { task_id: ofTask(run.taskId), dag_id: run.dagId }),
  dag: (run) => new Fields("a DAG", { dag_id: run.dagId }),
  dag_run: (run) =>
    new Fields("a run", {
      dag_id: run.dagId,
      get run_id() {
        return run.runId;
      },
      conf: fromJs(run.params),
      logical_date: dateOf(run),
      data_interval_start: intervalEdge("start"),
      data_interval_end: intervalEdge("end"),
    }),
  dag_id: (run) => run.dagId,
  run_id: (run) => run.runId,
  task_id: (run) => ofTask(run.taskId),
  try_number: (run) => ofTask(run.attempt),
  task_instance_key_str: (run) => `${run.dagId}__${print(ofTask(run.taskId))}__${DATE_FORMS.ds_nodash(dateOf(run))}`,
  logical_date: dateOf,
  execution_date: dateOf,
  data_interval_start: () => intervalEdge("start"),
  data_interval_end: () => intervalEdge("end"),
  prev_data_interval_start_success: previous("intervalStart"),
  prev_data_interval_end_success: previous("logicalDate"),
  prev_start_date_success: previous("startedAt"),
  prev_end_date_success: previous("endedAt"),
  ds: (run) => DATE_FORMS.ds(dateOf(run)),
  ds_nodash: (run) => DATE_FORMS.ds_nodash(dateOf(run)),
  ts: (run) => DATE_FORMS.ts(dateOf(run)),
  ts_nodash: (run) => DATE_FORMS.ts_nodash(dateOf(run)),
  ts_nodash_with_tz: (run) => DATE_FORMS.ts_nodash_with_tz(dateOf(run)),
  yesterday_ds: (run) => DATE_FORMS.ds(dateOf(run).plus(-DAY)),
  yesterday_ds_nodash: (run) => DATE_FORMS.ds_nodash(dateOf(run).plus(-DAY)),
  tomorrow_ds: (run) => DATE_FORMS.ds(dateOf(run).plus(DAY)),
  tomorrow_ds_nodash: (run) => DATE_FORMS.ds_nodash(dateOf(run).plus(DAY)),
};

const EVENT: Table<typeof EVENT_NAMES, (event: CallbackEvent) => Value> = {
  event: fromJs,
  state: (event) => event.state,
  exception: (event) => event.error?.message ?? "",
  log_url: (event) => event.logUrl,
  log_tail: (event) => event.logTail ?? "",
};

export const AIRFLOW_NAMES = [...Object.keys(PROJECT), ...RUN_NAMES, ...EVENT_NAMES];

/** What a name means here: in a notifier for `event`, in a task, or outside both. */
export function airflowName(name: string, event: CallbackEvent | undefined): Result | undefined {
  const run = event ?? findScope()?.context;
  const [ofRun, ofEvent] = [own(RUN, name), own(EVENT, name)];
  const absent = (where: string): Missing => new Missing(`"${name}" is known only in ${where}.`);
  if (ofRun) return run ? ofRun(run) : absent("a running task or a notifier. In a test, use runDag");
  if (ofEvent) return event ? ofEvent(event) : absent("a notifier");
  return own(PROJECT, name);
}
