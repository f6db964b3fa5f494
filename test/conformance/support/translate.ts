/** Turns a recorded case into a real pipeline: a decorated class whose `flow` uses the public wiring functions. */
import {
  chain,
  concat,
  context,
  dag,
  entries,
  fail,
  skip,
  task,
  taskGroup,
  zip,
  zipLongest,
} from "@taskflow/sdk/entries/index";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import type { MapIndex } from "@taskflow/sdk/states";
import { act, type Case, type CaseTask, type Source } from "./case.js";
import { decorate, type Handle, type Self } from "./dynamic.js";

/** Hears what the pipeline's code does. */
export interface Observer {
  started(taskId: string, mapIndex: MapIndex, args: unknown): void;
  called(taskId: string, mapIndex: MapIndex, callback: string): void;
}

export function translate(given: Case, observer?: Observer) {
  const results = new Map<string, unknown>();

  function list(source: Source): unknown {
    const from = (id: string) => {
      const { returns, expand, expand_kwargs, group } = given.tasks.find((each) => each.id === id)!;
      const mapped = expand ?? expand_kwargs ?? group;
      return (!mapped && isRecord(returns) ? entries(results.get(id) as object) : results.get(id)) as never;
    };
    if ("literal" in source) return isRecord(source.literal) ? entries(source.literal) : source.literal;
    if ("from" in source) return from(source.from);
    if ("concat" in source) return concat(...source.concat.map(from));
    return "fill" in source ? zipLongest(source.fill, ...source.zip.map(from)) : zip(...source.zip.map(from));
  }

  function call(self: Self, each: CaseTask, item: Record<string, unknown> = {}): void {
    const fixed = {
      ...each.partial,
      ...mapValues(each.inputs ?? {}, (id) => results.get(id)),
      ...mapValues(each.group_inputs ?? {}, (name) => item[name]),
    };
    const handle: Handle = self[methodOf(each)]!;
    const over = each.expand ? mapValues(each.expand, list) : each.expand_kwargs && list(each.expand_kwargs);
    const result = over ? handle.partial(fixed).expand(over) : Object.keys(fixed).length > 0 ? handle(fixed) : handle();
    results.set(each.id, result);
    chain(each.upstream.map((id) => results.get(id)) as never, result as never);
  }

  class Pipeline {
    flow(this: Self): void {
      results.clear();
      for (const each of given.tasks) {
        const group = given.groups?.find(({ id }) => id === each.group);
        if (!group) call(this, each);
        else if (!results.has(each.id)) this[`group_${group.id}`]!.expand(mapValues(group.expand, list));
      }
    }
  }

  for (const each of given.tasks)
    decorate(Pipeline, methodOf(each), decoratorOf(each, observer), bodyOf(each, observer));
  for (const { id } of given.groups ?? []) {
    decorate(Pipeline, `group_${id}`, taskGroup({ id }), function (this: Self, item: Record<string, unknown>) {
      for (const each of given.tasks) if (each.group === id) call(this, each, item);
    });
  }
  dag({ id: "conformance" })(Pipeline);
  return Pipeline;
}

const methodOf = ({ id }: CaseTask) => `task_${id.replaceAll(".", "_")}`;

function decoratorOf(each: CaseTask, observer: Observer | undefined) {
  const note = (name: string) => (event: CallbackEvent) => observer?.called(event.taskId!, event.mapIndex!, name);
  const options = {
    id: each.group ? each.id.slice(each.group.length + 1) : each.id,
    retries: each.retries ?? 0,
    onExecute: note("execute"),
    onRetry: note("retry"),
    onSuccess: note("success"),
    onFailure: note("failure"),
    onSkipped: note("skipped"),
    ...(each.trigger_rule && each.role !== "teardown" && { triggerRule: each.trigger_rule }),
  };
  if (each.kind === "branch") return task.branch(options);
  if (each.kind === "short_circuit") {
    return task.shortCircuit({ ...options, ignoreTriggerRules: each.ignore_downstream_trigger_rules ?? true });
  }
  return each.role ? task[each.role](options) : task(options);
}

function bodyOf(each: CaseTask, observer: Observer | undefined) {
  return (args: unknown) => {
    const { mapIndex, attempt } = context();
    observer?.started(each.id, mapIndex, args);
    const next = act(each, args, mapIndex, attempt);
    if (next.does === "return") return next.value;
    if (next.does === "skip") skip("as recorded");
    if (next.does === "fail") fail("as recorded");
    throw new Error("as recorded");
  };
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function mapValues<A, B>(record: Record<string, A>, change: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}
