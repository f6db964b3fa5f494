/** `this` inside wiring, and what `use` gives: decorated methods become handles that add to the graph. */
import type { MethodRef } from "../manifest.js";
import { type GroupMetadata, methodMetadata, type TaskClass, type TaskMetadata } from "../metadata.js";
import type { Builder, NewTask } from "./builder.js";
import { layOver, type Mapping } from "./draft.js";
import { callGroup } from "./groups.js";
import { addFixed, checkMapping } from "./mapping.js";
import type { Report } from "./problems.js";
import { checkOptions, type Rules } from "./rules.js";
import {
  GROUP_CALL_RULES,
  GROUP_RULES,
  isClass,
  OVERRIDE_RULES,
  type GroupLayer,
  SHORT_CIRCUIT_RULES,
  TASK_RULES,
  type TaskLayer,
} from "./settings.js";
import { UNDEFINED } from "./values.js";

type Method = (...args: unknown[]) => unknown;

/** A method as one class has it. */
interface Member {
  builder: Builder;
  self: object;
  code: MethodRef;
  method: Method;
}

/** Adds a task or a group to the graph. */
type Call<Layer> = (overrides: Layer[], args: unknown[], mapping?: Mapping) => unknown;

/** The `Flow` of a class. Its fields come from a real instance, which is made only if one is read. */
export function flowProxy(builder: Builder, taskClass: TaskClass): object {
  const classIndex = builder.classes.push(taskClass) - 1;
  const prototype = taskClass.prototype as object;
  const handles = new Map<string, unknown>();
  let instance: object | undefined;
  const fields = (): object => (instance ??= new taskClass());

  const self: object = new Proxy(Object.create(prototype) as object, {
    get(_, key) {
      if (typeof key === "symbol" || key in Object.prototype) return Reflect.get(prototype, key, self);
      if (handles.has(key)) return handles.get(key);
      const onPrototype = key in prototype;
      const value: unknown = Reflect.get(onPrototype ? prototype : fields(), key, self);
      if (typeof value !== "function" || isClass(value)) return value;
      const member = { builder, self, code: { class: classIndex, method: key }, method: value as Method };
      handles.set(key, handleFor(member, onPrototype));
      return handles.get(key);
    },
    has: (_, key) => (typeof key === "symbol" ? key in prototype : key in fields()),
    set: (_, key, value) => Reflect.set(fields(), key, value),
  });
  return self;
}

function handleFor(member: Member, isMethod: boolean): unknown {
  const { builder, code, method } = member;
  const metadata = methodMetadata(method);
  if (!metadata) return undecoratedHandle(member, isMethod);
  const atDeclaration: Report = (finding) => builder.reportAt([builder.hooks.declaration?.(method)], finding);
  return metadata.kind === "group"
    ? makeHandle(builder, code.method, GROUP_CALL_RULES, groupCall(member, metadata, atDeclaration))
    : makeHandle(builder, code.method, OVERRIDE_RULES, taskCall(member, metadata, atDeclaration));
}

function makeHandle<Layer>(builder: Builder, label: string, rules: Rules<Layer>, call: Call<Partial<Layer>>): Method {
  const mappable = (overrides: Partial<Layer>[], fixed?: Record<string, unknown>): object => ({
    partial: (more: unknown) => mappable(overrides, addFixed(builder, label, fixed, more)),
    expand: (...args: unknown[]) => call(overrides, [], checkMapping(builder, label, fixed, args)),
  });
  const handle = (overrides: Partial<Layer>[]): Method =>
    Object.assign((...args: unknown[]) => call(overrides, args), mappable(overrides), {
      override: (options: unknown) => handle([...overrides, checkOptions(options, rules, builder.report)]),
    });
  return handle([]);
}

function taskCall(
  { builder, code, method }: Member,
  { kind, role, options }: TaskMetadata,
  atDeclaration: Report,
): Call<TaskLayer & { id?: string }> {
  const rules = (kind === "shortCircuit" ? SHORT_CIRCUIT_RULES : TASK_RULES) as typeof SHORT_CIRCUIT_RULES;
  const { id: declaredId, ignoreTriggerRules = true, ...declared } = checkOptions(options, rules, atDeclaration);
  if (role === "teardown" && declared.triggerRule) atDeclaration(TEARDOWN_RULE);
  const source = builder.hooks.declaration?.(method);
  const form = kind === "shortCircuit" ? { kind, code, ignoreTriggerRules } : { kind, code };

  return (overrides, args, mapping) => {
    let id: NewTask["id"] = {
      label: declaredId ?? code.method,
      chosenBy: declaredId === undefined ? "default" : "declaration",
      owner: method,
    };
    let resolved = layOver(builder.scope.defaults, declared, "task");
    for (const { id: label, ...layer } of overrides) {
      if (label !== undefined) id = { label, chosenBy: "call", owner: method };
      if (role === "teardown" && layer.triggerRule) builder.report(TEARDOWN_RULE);
      resolved = layOver(resolved, layer);
    }
    if (role === "teardown") resolved = layOver(resolved, { triggerRule: "all_done_setup_success" });
    const node = { ...form, ...(role && { role }), ...resolved, ...(source && { source }) };
    return builder.resultOf(builder.addTask({ id, node, args, mapping }));
  };
}

const TEARDOWN_RULE = {
  code: "invalid-option",
  message: "A teardown has its own trigger rule: it runs once its upstreams have ended, if its setup succeeded.",
  fix: "Remove triggerRule.",
  field: "triggerRule",
} as const;

function groupCall(
  { builder, self, code, method }: Member,
  { options }: GroupMetadata,
  atDeclaration: Report,
): Call<GroupLayer> {
  const call = {
    name: code.method,
    body: (args: unknown[]) => method.apply(self, args),
    declared: checkOptions(options, GROUP_RULES, atDeclaration),
    code,
    source: builder.hooks.declaration?.(method),
  };
  return (overrides, args, mapping) => callGroup(builder, call, overrides, args, mapping);
}

/** A helper that only wires runs in place. Any other undecorated method was meant to be a task. */
function undecoratedHandle({ builder, self, code: { method: name }, method }: Member, isMethod: boolean): Method {
  const refuse = (): object => {
    builder.reportAt([builder.position(), builder.hooks.declaration?.(method)], {
      code: "undecorated-method",
      message: `${name} is called as a task, but is not a method with @task() or @taskGroup().`,
      fix: "Add @task() to it, above any other decorator, or @taskGroup() if it calls tasks. A helper that computes a constant belongs outside the class.",
    });
    return builder.reference({ expr: UNDEFINED, name: `${name}()` });
  };
  return makeHandle(builder, name, OVERRIDE_RULES, (overrides, args, mapping) => {
    const declared = name === "flow" || builder.hooks.isWiring?.(method);
    const isAsync = method.constructor.name === "AsyncFunction";
    if (!isMethod || isAsync || declared === false || overrides.length > 0 || mapping) return refuse();
    const edges = builder.edges.length;
    const scope = builder.addScope();
    const returned = builder.inside(scope, () => method.apply(self, args));
    const wiredSomething = scope.children.length > 0 || builder.edges.length > edges;
    return declared || wiredSomething ? builder.wired(scope, returned, name) : refuse();
  });
}
