/** The rules for every option, which also turn it into the manifest's form. */
import { createRequire } from "node:module";
import type { z } from "zod";
import type { DateRange } from "../json-schema.js";
import type { DagManifest, TaskSettings } from "../manifest.js";
import type { DagDataOptions } from "../options.js";
import { toBytes } from "../size.js";
import { CALLBACK_NAMES, type CallbackName, TRIGGER_RULES } from "../states.js";
import { limitByField, slotsByPool } from "./limits.js";
import type { Report } from "./problems.js";
import { isReference } from "./reference.js";
import {
  accept,
  assets,
  checkOptions,
  deadline,
  duration,
  flag,
  integerFrom,
  isName,
  name,
  names,
  nested,
  oneOf,
  type Rule,
  type Rules,
  text,
} from "./rules.js";
import { checkTiming, type Timing, TIMING_RULES } from "./timing.js";
import { isPlainObject } from "./values.js";
import { markSecret } from "./secret-params.js";

/** One level of a task's options. Of a callback only its presence is kept. */
export type TaskLayer = TaskSettings & { [Name in CallbackName]?: true };
export type DagSettings = Pick<DagManifest, keyof DagDataOptions>;
export interface GroupLayer {
  id?: string;
  prefixIds?: boolean;
  defaults?: TaskLayer;
  retries?: number;
  maxActive?: number;
}

const formerIds: Rule<string[]> = {
  expected: "an id or an array of them",
  parse: (value, field, report) => names.parse(isName(value) ? [value] : value, field, report),
};

export const SETTING_RULES: Rules<TaskSettings> = {
  doc: text,
  retries: integerFrom(0),
  retryDelay: duration,
  retryBackoff: {
    expected: "true, false or a factor from 1",
    parse(value) {
      if (typeof value === "boolean") return value ? 2 : 1;
      return Number.isFinite(value) && (value as number) >= 1 ? (value as number) : undefined;
    },
  },
  maxRetryDelay: duration,
  timeout: deadline,
  sla: duration,
  pool: name,
  poolSlots: integerFrom(1),
  pools: slotsByPool,
  priority: accept("a number", Number.isFinite),
  queue: name,
  maxActive: integerFrom(1),
  maxActiveBy: limitByField,
  triggerRule: oneOf(TRIGGER_RULES),
  dependsOnPast: flag,
  formerly: formerIds,
  allowFailure: flag,
  pushXCom: flag,
  params: {
    expected: "an object of JSON values",
    parse: (value) => (isPlainObject(value) && isJson(value) ? JSON.parse(JSON.stringify(value)) : undefined),
  },
  inlets: assets,
  outlets: assets,
  cache: {
    expected: `false, or ${deadline.expected}`,
    parse: (value, field, report) => (value === false ? 0 : deadline.parse(value, field, report)),
  },
  memory: {
    expected: 'a size of at least 64MB, such as "512MB" or "2GB"',
    parse: (value) => ((toBytes(value) ?? 0) >= 64 * 2 ** 20 ? toBytes(value) : undefined),
  },
  isolation: oneOf(["process", "shared"]),
  email: {
    expected: "an address or an array of them",
    parse: (value, field, report) => names.parse(isName(value) ? [value] : value, field, report),
  },
  emailOnFailure: flag,
  emailOnRetry: flag,
  emailOnSlaMiss: flag,
};

const callback: Rule<true> = {
  expected: "a function, a notifier or an array of them",
  parse: (value) => [value].flat().every(isCallbackTarget) || undefined,
};
const misplacedCallback: Rule<true> = {
  expected: "set in a decorator (@task, or the defaults of @dag or @taskGroup), since wiring holds data only",
  parse: () => undefined,
};

function layerRules(rule: Rule<true>): Rules<TaskLayer> {
  return {
    ...SETTING_RULES,
    ...(Object.fromEntries(CALLBACK_NAMES.map((key) => [key, rule])) as Record<CallbackName, Rule<true>>),
  };
}

/** JSON Schema has no type for a `Date`, so `z.date()` and `z.coerce.date()` get the keyword `x-date`, with their range. */
function markDate({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: object }): void {
  const { def } = zodSchema._zod;
  if (def.type !== "date") return;
  const range: DateRange = {};
  for (const { _zod } of (def.checks ?? []) as z.core.$ZodChecks[]) {
    if (_zod.def.check === "greater_than") range.min = new Date(_zod.def.value as Date).toJSON();
    if (_zod.def.check === "less_than") range.max = new Date(_zod.def.value as Date).toJSON();
  }
  Object.assign(jsonSchema, { "x-date": range });
}

/** A zod schema, as the JSON Schema of what it accepts. */
export const jsonSchema: Rule<Record<string, unknown>> = {
  expected: 'a schema from "zod", version 4',
  parse(value) {
    if (typeof value !== "object" || value === null || !("_zod" in value)) return undefined;
    const schema = value as z.ZodType;
    const override = (node: Parameters<typeof markDate>[0]): void => {
      markDate(node);
      markSecret(node.jsonSchema as Record<string, unknown>);
    };
    const options = { io: "input", unrepresentable: "any", override } as const;
    if (typeof schema.toJSONSchema === "function") return { ...schema.toJSONSchema(options) };
    // Before zod 4.2 a schema has no such method.
    return { ...(createRequire(import.meta.url)("zod") as typeof z).toJSONSchema(schema, options) };
  },
};

const DAG_DATA_RULES = {
  description: text,
  doc: text,
  tags: names,
  owner: text,
  ...TIMING_RULES,
  catchup: flag,
  formerly: formerIds,
  maxActiveRuns: integerFrom(1),
  maxActiveTasks: integerFrom(1),
  timeout: deadline,
  sla: duration,
} satisfies Rules<Omit<DagSettings, keyof Timing> & Timing>;

export const TASK_RULES: Rules<TaskLayer & { id?: string }> = { id: text, ...layerRules(callback) };
export const SHORT_CIRCUIT_RULES = { ...TASK_RULES, ignoreTriggerRules: flag };
export const OVERRIDE_RULES: typeof TASK_RULES = { id: text, ...layerRules(misplacedCallback) };
export const GROUP_RULES: Rules<GroupLayer> = {
  id: text,
  prefixIds: flag,
  defaults: nested(layerRules(callback)),
  retries: SETTING_RULES.retries,
  maxActive: SETTING_RULES.maxActive,
};
export const GROUP_CALL_RULES: Rules<GroupLayer> = { ...GROUP_RULES, defaults: nested(layerRules(misplacedCallback)) };

const DAG_RULES = {
  id: text,
  ...DAG_DATA_RULES,
  params: jsonSchema,
  defaults: GROUP_RULES.defaults,
  onSuccess: callback,
  onFailure: callback,
  onSlaMiss: callback,
};

/** A task's data options, as a user or a policy wrote them, in the manifest's form. */
export function checkTaskOptions(options: unknown, report: Report): TaskSettings {
  return checkOptions(options, SETTING_RULES, report);
}

/** A DAG's data options, as a user or a policy wrote them, in the manifest's form. */
export function checkDagOptions(options: unknown, report: Report): DagSettings {
  return checkTiming(checkOptions(options, DAG_DATA_RULES, report), report);
}

/** All that `@dag` was given. */
export function checkDagDecorator(
  options: unknown,
  report: Report,
): { settings: Pick<DagManifest, keyof DagSettings | "params" | "callbacks">; defaults: TaskLayer } {
  const checked = checkOptions(options, DAG_RULES, report);
  const { id: _id, defaults = {}, params, onSuccess, onFailure, onSlaMiss, ...data } = checked;
  const present: TaskLayer = { onSuccess, onFailure, onSlaMiss };
  const callbacks = CALLBACK_NAMES.filter((key) => present[key]);
  return {
    settings: { ...checkTiming(data, report), ...(params && { params }), ...(callbacks.length > 0 && { callbacks }) },
    defaults,
  };
}

function isCallbackTarget(value: unknown): boolean {
  if (typeof value === "function") return !isClass(value);
  return typeof (value as { notify?: unknown } | null | undefined)?.notify === "function";
}

/** Whether a function is a class, which alone has a `prototype` that cannot be replaced. */
export function isClass(value: object): boolean {
  return Object.getOwnPropertyDescriptor(value, "prototype")?.writable === false;
}

const DEEPEST_JSON = 64;

function isJson(value: unknown, depth = 0): boolean {
  if (depth > DEEPEST_JSON || isReference(value)) return false;
  if (Array.isArray(value)) return value.every((item) => isJson(item, depth + 1));
  if (isPlainObject(value)) return Object.values(value).every((item) => item === undefined || isJson(item, depth + 1));
  return value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
}
