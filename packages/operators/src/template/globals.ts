/** The names that every template has, as Airflow spells them. */
import { type BUILT_IN_NAMES, EVENT_NAMES, RUN_NAMES } from "@taskflow/sdk/jinja/names";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { findScope, type TaskContext } from "@taskflow/sdk/scope";
import { variableOverride } from "@taskflow/sdk/secret-rules";
import { RESULT_KEY } from "@taskflow/sdk/states";
import { missingVariable } from "@taskflow/sdk/variable";
import { DATE_FORMS, strftime, strptime, Timedelta, ZonedDate } from "./dates.js";
import { templateError } from "./error.js";
import { Frame, Namespace } from "./interpreter.js";
import { LONGEST_RANGE } from "./operators.js";
import { callable, defined, Lookup, Missing, numberOf, print } from "./values.js";

type Table<Names extends readonly string[]> = Record<Names[number], unknown>;

function variables(read: (text: string, key: string) => unknown): Lookup {
  return new Lookup(async (key) => {
    const scope = findScope();
    const stored = scope ? await scope.getVariable(key) : variableOverride(key);
    return stored ? read(stored.text, key) : new Missing(missingVariable(key).message);
  });
}

function parseVariable(text: string, key: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw templateError(`Variable "${key}" is not JSON. Read its text with var.value.`);
  }
}

function range(first: unknown, second: unknown, third: unknown = 1): number[] {
  const [start, stop] = second === undefined ? [0, numberOf(first)] : [numberOf(first), numberOf(second)];
  const step = numberOf(third);
  const length = Math.ceil((stop - start) / step);
  if (step === 0 || length > LONGEST_RANGE) throw templateError(`a range has at most ${LONGEST_RANGE} items.`);
  return Array.from({ length }, (_item, index) => start + index * step);
}

const now = callable("", () => new Date());

const BUILT_INS: Table<typeof BUILT_IN_NAMES> = {
  true: true,
  True: true,
  false: false,
  False: false,
  none: null,
  None: null,
  range: callable("start stop step", range),
  dict: callable("**", (fields: object) => fields),
  namespace: callable("**", (fields: object) => new Namespace(Object.entries(fields))),
  var: { value: variables((text) => text), json: variables(parseVariable) },
  macros: {
    ds_add: callable("ds days", (ds, days) =>
      strftime(strptime(print(ds), "%Y-%m-%d").add({ days: numberOf(days) }), "%F"),
    ),
    ds_format: callable("ds input_format output_format", (ds, from, to) =>
      strftime(strptime(print(ds), print(from)), print(to)),
    ),
    timedelta: callable("days **", (days: unknown = 0, others: object) =>
      Timedelta.of(
        Object.fromEntries(Object.entries({ days, ...others }).map(([unit, amount]) => [unit, numberOf(amount)])),
      ),
    ),
    datetime: {
      now,
      utcnow: now,
      strptime: callable("text format", (text, format) => strptime(print(text), print(format))),
    },
  },
};

async function pull(
  context: TaskContext | undefined,
  tasks: unknown,
  key: unknown,
  fallback: unknown,
  index: unknown,
): Promise<unknown> {
  if (!context) throw templateError("xcom_pull works only in a running task, not in a callback.");
  if (Array.isArray(index)) return Promise.all(index.map((each) => pull(context, tasks, key, fallback ?? null, each)));
  if (Array.isArray(tasks)) return Promise.all(tasks.map((each) => pull(context, each, key, fallback ?? null, index)));
  const task = print(defined(tasks) ?? context.taskId);
  const name = print(defined(key) ?? RESULT_KEY);
  const value = await context.xcom.pull({
    task,
    ...(name !== RESULT_KEY && { key: name }),
    ...((index ?? -1) !== -1 && { mapIndex: [numberOf(index)] }),
  });
  if (value !== undefined) return value;
  if (fallback !== undefined) return fallback;
  const what = name === RESULT_KEY ? "no result" : `no XCom "${name}"`;
  return new Missing(`task "${task}" has ${what} in this run. Make it run first, or give xcom_pull a default=.`, true);
}

let latest: { time: number; forms: Record<keyof typeof DATE_FORMS, string> } | undefined;

/** Formatting these takes longer than rendering most templates, and all the tasks of a run share them. */
function formsOf(date: ZonedDate): Record<keyof typeof DATE_FORMS, string> {
  if (latest?.time !== date.getTime()) {
    const { ds, ds_nodash, ts, ts_nodash } = DATE_FORMS;
    const forms = { ds: ds(date), ds_nodash: ds_nodash(date), ts: ts(date), ts_nodash: ts_nodash(date) };
    latest = { time: date.getTime(), forms };
  }
  return latest.forms;
}

function runNames(run: TaskContext | CallbackEvent, context: TaskContext | undefined): Table<typeof RUN_NAMES> {
  const date = ZonedDate.from(run.logicalDate);
  const forTask = (value: unknown): unknown => value ?? new Missing("this event is about a run, so it has no task.");
  const interval = (edge: "start" | "end"): unknown =>
    context?.dataInterval[edge] ?? new Missing("the data interval is known only in a running task.");
  const ids = { dag_id: run.dagId, run_id: run.runId, task_id: forTask(run.taskId), try_number: forTask(run.attempt) };
  const dates = { logical_date: date, data_interval_start: interval("start"), data_interval_end: interval("end") };
  const ti = {
    map_index: run.mapIndex?.at(-1) ?? -1,
    xcom_pull: callable("task_ids key default map_indexes", pull.bind(undefined, context)),
    ...ids,
    ...("logUrl" in run && { state: run.state, log_url: run.logUrl }),
  };
  return {
    params: run.params,
    ti,
    task_instance: ti,
    task: { task_id: ids.task_id, dag_id: run.dagId },
    dag: { dag_id: run.dagId },
    dag_run: { dag_id: run.dagId, run_id: run.runId, conf: run.params, ...dates },
    ...ids,
    ...dates,
    ...formsOf(date),
  };
}

function eventNames(event: CallbackEvent): Table<typeof EVENT_NAMES> {
  const { state, error, logUrl, logTail } = event;
  return { event, state, exception: error?.message ?? "", log_url: logUrl, log_tail: logTail ?? "" };
}

function absent(names: readonly string[], where: string): Record<string, Missing> {
  return Object.fromEntries(names.map((name) => [name, new Missing(`"${name}" is known only in ${where}.`)]));
}

/** What the names mean outside a task and a notifier. */
const OUTERMOST = new Frame(
  new Map(
    Object.entries({
      ...BUILT_INS,
      ...absent(RUN_NAMES, "a running task or a notifier. In a test, use runDag"),
      ...absent(EVENT_NAMES, "a notifier"),
    }),
  ),
);

/** The names for a template that is rendered here: in a notifier for `event`, in a task, or outside both. */
export function globalFrame(event: CallbackEvent | undefined): Frame {
  const context = findScope()?.context;
  const run = event ?? context;
  const names = new Map<string, unknown>();
  for (const table of [run && runNames(run, context), event && eventNames(event)] as Record<string, unknown>[]) {
    for (const name in table) names.set(name, table[name]);
  }
  return new Frame(names, OUTERMOST);
}
