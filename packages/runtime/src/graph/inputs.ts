/**
 * Computes arguments from `Inputs`, wherever they are needed. Inputs are terms, in the order in which a walk of the
 * expressions meets what only the run knows: one for each `result`, `item` and `collect`, and for a `match` its key,
 * followed by those of the chosen arm.
 */
import { decode } from "@taskflow/sdk/codec";
import type { Expr } from "@taskflow/sdk/manifest";
import { relocated } from "@taskflow/sdk/stand-in-root";
import type { MapIndex } from "@taskflow/sdk/states";
import {
  concatLists,
  entriesOf,
  expectArray,
  fieldOf,
  type List,
  mergeItem,
  productOfLists,
  zipLists,
} from "./lists.js";
import { mapKey } from "./map-key.js";
import type { Inputs, StoredValue } from "./types.js";

/** A value as JSON. `null` is `undefined`; numbers and booleans stand for themselves. */
export type Term =
  | StoredValue
  | number
  | boolean
  | null
  | Term[]
  | { text: string }
  | { fields: [string, Term][] }
  /** An expression with its own inputs. Without `expr`, it is the `each` of the `collect` that holds it. */
  | { expr?: Expr; inputs: Term[] };

/** Whether a stored value only points to its content. */
export function isHandle(value: StoredValue): boolean {
  return value.startsWith("@");
}

const ROW_PREFIX = "@row:";

/** The handle of the result in an instance's row. It travels in `Inputs`, and is never stored. */
export function rowHandle(runId: string, taskId: string, mapIndex: MapIndex): StoredValue {
  return `${ROW_PREFIX}${runId} ${mapKey(mapIndex)} ${taskId}`;
}

/** The parts of a `rowHandle`; `undefined` for any other value. */
export function parseRowHandle(value: StoredValue): { runId: string; key: string; taskId: string } | undefined {
  if (!value.startsWith(ROW_PREFIX)) return undefined;
  const [runId = "", key = "", ...taskId] = value.slice(ROW_PREFIX.length).split(" ");
  return { runId, key, taskId: taskId.join(" ") };
}

/** The distinct handles among the inputs. */
export function inputHandles(inputs: Inputs): StoredValue[] {
  const handles = new Set<StoredValue>();
  const visit = (term: Term): void => {
    if (typeof term === "string") {
      if (isHandle(term)) handles.add(term);
    } else if (typeof term !== "object" || term === null) return;
    else if (Array.isArray(term)) term.forEach(visit);
    else if ("fields" in term) for (const [, field] of term.fields) visit(field);
    else if ("inputs" in term) term.inputs.forEach(visit);
  };
  visit(inputs as Term[]);
  return [...handles];
}

/** About how many characters inputs take as JSON. */
export function sizeOf(inputs: unknown): number {
  if (typeof inputs === "string") return inputs.length;
  if (typeof inputs !== "object" || inputs === null) return 8;
  let size = 0;
  for (const part of Array.isArray(inputs) ? inputs : Object.values(inputs)) size += sizeOf(part);
  return size;
}

/**
 * The values of `exprs`. `params` are the run's, decoded; `loaded` has the decoded value behind each handle.
 * Throws a `TaskflowError` if a value has the wrong shape, such as a `zip` of a number.
 */
export function inputValues(
  exprs: readonly Expr[],
  inputs: Inputs,
  params: unknown,
  loaded?: ReadonlyMap<StoredValue, unknown>,
): unknown[] {
  const resolver = new Resolver(inputs as Term[], params, loaded);
  return exprs.map((expr) => resolver.value(expr));
}

class Resolver {
  private position = 0;

  constructor(
    private readonly terms: readonly Term[],
    private readonly params: unknown,
    private readonly loaded: ReadonlyMap<StoredValue, unknown> | undefined,
  ) {}

  value(expr: Expr): unknown {
    switch (expr.kind) {
      case "value":
        return decode(expr.value);
      case "params":
        return this.params;
      case "result":
      case "item":
        return this.next();
      case "collect":
        return this.next(expr.each);
      case "match": {
        const key = this.next();
        const arm = expr.arms.find(([name]) => name === key);
        return arm && this.value(arm[1]);
      }
      case "field":
        return fieldOf(this.value(expr.of), expr.key);
      case "array":
        return expr.items.map((item) => this.value(item));
      case "object":
        return Object.fromEntries(expr.fields.map(([key, field]) => [key, this.value(field)]));
      case "merge":
        return mergeItem(this.value(expr.fixed), this.value(expr.item));
      case "entries":
        return entriesOf(this.value(expr.of));
      case "concat":
        return toArray(concatLists(expr.lists.map((list) => this.list(list, "concat()"))));
      case "zip": {
        const lists = expr.lists.map((list) => this.list(list, "zip()"));
        return toArray(zipLists(lists, expr.fill && { value: this.value(expr.fill) }));
      }
      case "product": {
        const lists = expr.lists.map(([key, list]) => [key, this.list(list, "expand()")] as const);
        return toArray(productOfLists(lists)).map((fields) => Object.fromEntries(fields));
      }
    }
  }

  private list(expr: Expr, user: string): List<unknown> {
    return expectArray(this.value(expr), user);
  }

  private next(each?: Expr): unknown {
    return this.term(this.terms[this.position++] ?? null, each);
  }

  private term(term: Term, each?: Expr): unknown {
    if (typeof term === "string") return isHandle(term) ? this.loaded?.get(term) : decode(term);
    if (typeof term !== "object" || term === null) return term ?? undefined;
    if (Array.isArray(term)) return term.map((item) => this.term(item, each));
    if ("text" in term) return relocated(term.text, String);
    if ("fields" in term) return Object.fromEntries(term.fields.map(([key, field]) => [key, this.term(field)]));
    return new Resolver(term.inputs, this.params, this.loaded).value(term.expr ?? each!);
  }
}

function toArray<T>(list: List<T>): T[] {
  return Array.from({ length: list.length }, (_, index) => list.at(index));
}
