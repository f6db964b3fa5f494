/** The nodes that run no user code: `empty`, `match`, `triggerDag`, `waitFor` and `approval`. */
import type { WaitForOptions } from "../options.js";
import type { Expr, TaskSettings } from "../manifest.js";
import { dagMetadata } from "../metadata.js";
import type { Builder, NewTask } from "./builder.js";
import { layOver, type Resolved, tasksIn } from "./draft.js";
import type { IdRequest } from "./ids.js";
import { anything, checkOptions, duration, flag, name, names, text } from "./rules.js";
import { checkTaskOptions, jsonSchema, SETTING_RULES } from "./settings.js";
import { describe, isPlainObject } from "./values.js";

const { triggerRule, allowFailure, sla, inlets, outlets, timeout } = SETTING_RULES;
const NODE_RULES = { triggerRule, allowFailure, sla, inlets, outlets };
const WAIT_RULES = { ...NODE_RULES, timeout };

/** The `defaults` that reach a node that waits. A `timeout` or `pool` meant for attempts must not. */
const INHERITED = new Set([
  "triggerRule",
  "allowFailure",
  "sla",
  "params",
  "email",
  "emailOnFailure",
  "emailOnSlaMiss",
]);

export function addEmpty(builder: Builder, id: unknown, options: unknown): object {
  const node = { kind: "empty" as const, ...joinSettings(builder, checkTaskOptions(options, builder.report)) };
  return builder.resultOf(builder.addTask({ id: givenId(builder, "empty", id), node }));
}

export function addMatch(builder: Builder, on: unknown, arms: unknown, options: unknown): object {
  const { id, ...own } = checkOptions(options, { id: text, ...NODE_RULES }, builder.report);
  const bodies = isPlainObject(arms) ? Object.entries(arms) : [];
  if (bodies.length === 0 || bodies.some(([, body]) => typeof body !== "function")) {
    const fix = "Write match(result, { small: () => this.a(), large: () => this.b() }).";
    builder.report({ code: "invalid-argument", message: "match needs an object with a function for each value.", fix });
    bodies.length = 0;
  }
  const made: [string, string[]][] = [];
  const values: [string, Expr][] = [];
  const whole = builder.addScope();
  const result = builder.inside(whole, () => {
    const node = { kind: "match" as const, arms: made, ...joinSettings(builder, own) };
    const chooser = builder.addTask({ id: optionalId(id, "match"), node, args: [on] });
    const task = chooser.manifest.id;
    builder.wholes.set(task, whole);
    for (const [key, body] of bodies) {
      const arm = builder.addScope();
      builder.connect([chooser], [arm]);
      values.push([key, builder.expr(builder.inside(arm, body as () => unknown), `The arm "${key}"`)]);
      made.push([key, tasksIn(arm).map(({ manifest }) => manifest.id)]);
    }
    return builder.reference({ expr: { kind: "match", task, arms: values }, name: `${task}()` });
  });
  return builder.wired(whole, result, "match");
}

export function addTriggerDag(builder: Builder, other: unknown, options: unknown): object {
  const rules = { id: text, params: anything, wait: flag, ...WAIT_RULES };
  const { id, params, wait = false, ...own } = checkOptions(options, rules, builder.report);
  const dagId = otherDagId(builder, "triggerDag", other);
  const node = { kind: "triggerDag" as const, dagId, wait, ...waitSettings(builder, own) };
  return builder.resultOf(
    builder.addTask({ id: optionalId(id, `trigger_${dagId}`), node, args: params ? [params] : [] }),
  );
}

export function addWaitFor(builder: Builder, other: unknown, options: unknown): object {
  const rules = { id: text, connection: name, task: name, offset: duration, failWithIt: flag, ...WAIT_RULES };
  const { id, connection, task, offset, failWithIt, ...own } = checkOptions(options, rules, builder.report);
  const dagId = otherDagId(builder, "waitFor", other);
  const node: NewTask["node"] = {
    kind: "waitFor",
    dagId,
    ...(connection && { connection }),
    ...(task && { task }),
    ...(offset && { offset }),
    ...(offset && /^\d+d$/.test(String((options as WaitForOptions).offset)) && { inDays: true }),
    ...(failWithIt && { failWithIt }),
    ...waitSettings(builder, own),
  };
  return builder.resultOf(builder.addTask({ id: optionalId(id, `wait_for_${dagId}`), node }));
}

export function addApproval(builder: Builder, id: unknown, options: unknown): object {
  const { prompt, form, approvers, ...own } = checkOptions(
    options,
    { prompt: anything, form: jsonSchema, approvers: names, ...WAIT_RULES },
    builder.report,
  );
  if (!prompt) {
    const fix = 'Say what is asked: approval("release", { prompt: "Publish it?" }).';
    builder.report({ code: "invalid-option", message: "An approval needs a prompt.", fix, field: "prompt" });
  }
  if (approvers?.length === 0) {
    const fix = "Name at least one, or leave `approvers` out to let any operator answer.";
    builder.report({ code: "invalid-option", message: "Nobody could answer this approval.", fix, field: "approvers" });
  }
  const node = {
    kind: "approval" as const,
    ...(form && { form }),
    ...(approvers && { approvers }),
    ...waitSettings(builder, own),
  };
  return builder.resultOf(builder.addTask({ id: givenId(builder, "approval", id), node, args: [prompt] }));
}

/** The id that is a wiring function's first argument. */
export function givenId(builder: Builder, caller: string, id: unknown): IdRequest {
  if (typeof id === "string") return optionalId(id, caller);
  const message = `The id of ${caller}() must be a string, not ${describe(id)}.`;
  builder.report({ code: "invalid-id", message, fix: "Ids are fixed at build time: use a constant." });
  return optionalId(undefined, caller);
}

function optionalId(id: string | undefined, fallback: string): IdRequest {
  return { label: id ?? fallback, chosenBy: id === undefined ? "default" : "call", owner: fallback };
}

type Placed = Resolved & Pick<NewTask["node"], "source">;

/** `empty` and `match` end as soon as they may start, so of the `defaults` only the trigger rule reaches them. */
function joinSettings(builder: Builder, own: TaskSettings): Placed {
  const inherited = builder.scope.defaults.options.triggerRule;
  return placed(builder, { options: { ...(inherited && { triggerRule: inherited }), ...own } });
}

function waitSettings(builder: Builder, own: TaskSettings): Placed {
  const { options, callbacks: { onExecute: _inWorker, ...callbacks } = {} } = builder.scope.defaults;
  const inherited = {
    options: Object.fromEntries(Object.entries(options).filter(([key]) => INHERITED.has(key))),
    ...(Object.keys(callbacks).length > 0 && { callbacks }),
  };
  return placed(builder, layOver(inherited, own));
}

function placed(builder: Builder, resolved: Resolved): Placed {
  const source = builder.position();
  return { ...resolved, ...(source && { source }) };
}

function otherDagId(builder: Builder, caller: string, other: unknown): string {
  const id = typeof other === "string" ? other : dagMetadata(other)?.id;
  if (id) return id;
  const message = `${caller} needs a class with @dag() or a DAG's id, not ${describe(other)}.`;
  builder.report({ code: "invalid-argument", message, fix: "Pass the other DAG's class itself." });
  return "unknown";
}
