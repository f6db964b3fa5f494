/** The rules for a task's `pools` and `maxActiveBy`. */
import { decode } from "../codec.js";
import type { Expr, TaskManifest, TaskSettings } from "../manifest.js";
import { suggest } from "../suggest.js";
import type { Builder } from "./builder.js";
import type { Finding } from "./problems.js";
import { isName, type Rule } from "./rules.js";
import { isPlainObject } from "./values.js";

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) > 0;

export const slotsByPool: Rule<Record<string, number>> = {
  expected: "the slots of one or more pools, as whole numbers from 1, such as { db: 1, gpu: 2 }",
  parse(value) {
    const entries = isPlainObject(value) ? Object.entries(value) : [];
    const isValid = entries.length > 0 && entries.every(([pool, slots]) => isName(pool) && isCount(slots));
    return isValid ? (Object.fromEntries(entries) as Record<string, number>) : undefined;
  },
};

export const limitByField: Rule<NonNullable<TaskSettings["maxActiveBy"]>> = {
  expected: 'a field of the first argument and a whole number from 1, such as { field: "tenant", limit: 2 }',
  parse(value) {
    const { field, limit, ...others } = isPlainObject(value) ? value : ({} as Record<string, unknown>);
    return isName(field) && isCount(limit) && Object.keys(others).length === 0 ? { field, limit } : undefined;
  },
};

/** Reports the limits that contradict each other or the task's arguments. */
export function checkTaskLimits(builder: Builder): void {
  for (const { manifest, position } of builder.tasks.values()) {
    const finding = "code" in manifest && problemOf(manifest);
    if (finding) builder.reportAt([position], { code: "invalid-option", ...finding });
  }
}

function problemOf({ id, options, args, map }: TaskManifest): Omit<Finding, "code"> | undefined {
  if (options.pools && (options.pool ?? options.poolSlots) !== undefined) {
    const message = `The task "${id}" has both pools and ${options.pool === undefined ? "poolSlots" : "pool"}.`;
    return { message, fix: "Name every pool and its slots in pools." };
  }
  if (!options.maxActiveBy) return undefined;
  const { field } = options.maxActiveBy;
  const lacking = knownFields(args[0], id, map).find((fields) => !fields.includes(field));
  if (!lacking) return undefined;
  return {
    message: `The task "${id}" has maxActiveBy on the field "${field}", which its first argument does not have.`,
    fix: lacking.length > 0 ? suggest(field, lacking) : `Pass an object first, such as { ${field}: ... }.`,
  };
}

/** The fields of each value that the argument is known to take. Of a value that only a run has, nothing is known. */
function knownFields(argument: Expr | undefined, taskId: string, list: Expr | undefined): string[][] {
  const fieldsOf = (value: unknown): string[] => (typeof value === "object" && value ? Object.keys(value) : []);
  if (!argument) return [[]];
  if (argument.kind === "value") return [fieldsOf(decode(argument.value))];
  if (argument.kind === "object") return [argument.fields.map(([key]) => key)];
  if (argument.kind !== "item" || argument.of !== taskId) return [];
  if (list?.kind === "product") return [list.lists.map(([key]) => key)];
  const items: unknown = list?.kind === "value" && decode(list.value);
  return Array.isArray(items) ? items.map(fieldsOf) : [];
}
