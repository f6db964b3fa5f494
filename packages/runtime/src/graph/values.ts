/** Evaluates expressions over a run's tables, no further than the graph needs: a length, a key, or one item. */
import { decode, encode } from "@taskflow/sdk/codec";
import { type ErrorInfo, TaskflowError } from "@taskflow/sdk/errors";
import { partsOf } from "@taskflow/sdk/graph/values";
import type { Expr } from "@taskflow/sdk/manifest";
import { isHandle, rowHandle, type Term } from "./inputs.js";
import type { Layout, Level, TaskNode } from "./layout.js";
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
import { sharedDepth } from "./plan.js";
import type { Tables } from "./tables.js";
import type { GraphLimits, StoredValue } from "./types.js";

/** A value whose outermost shape is known. */
type Opened =
  | { kind: "plain"; value: unknown }
  | { kind: "list"; list: List<Lazy> }
  | { kind: "fields"; fields: [string, Lazy][] };

/** A value that may not have been decoded or evaluated yet. */
export type Lazy = Opened | StoredValue | undefined | { kind: "expr"; expr: Expr; level: Level; row: number };

/** Thrown when evaluation must look into a value that is kept elsewhere. */
export class MissingValue {
  constructor(readonly handle: StoredValue) {}
}

/** Shorter encodings of anything but a list are cheaper to decode again than to keep. */
const WORTH_KEEPING = 256;

/** Stands in `Tables` for a result that is kept only in its row. */
const IN_ROW = "@";
/** A `rowHandle` is about this long, so it would save nothing for a shorter result. */
const HANDLE_LENGTH = 40;

const plain = (value: unknown): Opened => ({ kind: "plain", value });
const listOf = (list: List<Lazy>): Opened => ({ kind: "list", list });
const mapList = <A, B>(list: List<A>, change: (item: A) => B): List<B> => ({
  length: list.length,
  at: (index) => change(list.at(index)),
});

export class Values {
  /** The list of each expansion, by level and by the parent's row. */
  private readonly lists: Map<number, List<Lazy>>[] = [];
  private decoded: Map<StoredValue, Opened | Error> | undefined;
  private characters = 0;

  constructor(
    private readonly layout: Layout,
    private readonly tables: Tables,
    private readonly params: StoredValue,
    private readonly limits: GraphLimits,
  ) {}

  /** What `Tables` should hold for a result. That of a branch or a match is always kept, since `Verdicts` cannot wait for a read. */
  keep({ keepsValues, task }: TaskNode, value: StoredValue | undefined): StoredValue | undefined {
    if (!keepsValues || value === undefined) return undefined;
    if (value.length <= HANDLE_LENGTH || task.manifest.kind === "branch" || task.manifest.kind === "match")
      return value;
    return (this.characters += value.length) <= this.limits.characters ? value : IN_ROW;
  }

  /** Keeps what was behind a handle, or the error that reading it gave. */
  provide(handle: StoredValue, encoded: string | ErrorInfo): void {
    const unreadable = (why: string): Error =>
      new TaskflowError("failed", `An upstream's result is unreadable: ${why}`);
    this.decoded ??= new Map();
    try {
      this.decoded.set(handle, typeof encoded === "string" ? plain(decode(encoded)) : unreadable(encoded.message));
    } catch (error) {
      this.decoded.set(handle, unreadable(String(error)));
    }
  }

  /** Computes the list of a mapped task or group in one row of its parent, and returns its length. */
  expand(level: Level, parentRow: number): number {
    const list = this.list(level.map!, level.path[level.depth - 1]!, parentRow, "expand()");
    (this.lists[level.index] ??= new Map()).set(parentRow, list);
    return list.length;
  }

  /** `String(value)`, for a `match`. */
  key(expr: Expr, level: Level, row: number): string {
    const opened = this.open({ kind: "expr", expr, level, row });
    if (opened.kind === "plain" && (typeof opened.value !== "object" || !opened.value)) return String(opened.value);
    throw new TaskflowError("failed", "match() needs a string or a boolean, but got an object or an array.");
  }

  /** The decoded form of a stored value. */
  read(value: StoredValue): unknown {
    return (this.open(value) as { value: unknown }).value;
  }

  /** The terms that `inputValues` takes for these expressions. It never throws a `MissingValue`. */
  inputs(exprs: readonly Expr[], level: Level, row: number, terms: Term[] = []): Term[] {
    for (const expr of exprs) {
      if (expr.kind === "result" || expr.kind === "item") terms.push(this.term(this.step(expr, level, row)));
      else if (expr.kind === "field" && expr.of.kind === "item")
        terms.push(this.term(only(expr.key, this.step(expr.of, level, row))));
      else if (expr.kind === "collect") terms.push(this.term(this.step(expr, level, row), expr.each));
      else if (expr.kind === "match") {
        const arm = this.chosenArm(expr, level, row);
        terms.push(arm ? { text: arm[0] } : null);
        if (arm) this.inputs([arm[1]], level, row, terms);
      } else this.inputs(partsOf(expr), level, row, terms);
    }
    return terms;
  }

  private term(lazy: Lazy, each?: Expr): Term {
    if (typeof lazy !== "object") return lazy ?? null;
    switch (lazy.kind) {
      case "plain":
        return plainTerm(lazy.value);
      case "fields":
        return { fields: lazy.fields.map(([key, field]) => [key, this.term(field)]) };
      case "list": {
        const terms: Term[] = [];
        for (let index = 0; index < lazy.list.length; index++) terms.push(this.term(lazy.list.at(index), each));
        return terms;
      }
      case "expr": {
        const { expr, level, row } = lazy;
        if (expr.kind === "value" || expr.kind === "result") return this.term(this.step(expr, level, row));
        const inputs = this.inputs([expr], level, row);
        return expr === each ? { inputs } : { expr, inputs };
      }
    }
  }

  private open(lazy: Lazy): Opened {
    while (typeof lazy === "object" && lazy.kind === "expr") lazy = this.step(lazy.expr, lazy.level, lazy.row);
    if (typeof lazy !== "string") return lazy ?? plain(undefined);
    const known = this.decoded?.get(lazy);
    if (known instanceof Error) throw known;
    if (known) return known;
    if (isHandle(lazy)) throw new MissingValue(lazy);
    const value: unknown = decode(lazy);
    const opened = plain(value);
    if (Array.isArray(value) || lazy.length > WORTH_KEEPING) (this.decoded ??= new Map()).set(lazy, opened);
    return opened;
  }

  /** Evaluates the outermost part of an expression. */
  private step(expr: Expr, level: Level, row: number): Lazy {
    switch (expr.kind) {
      case "value":
        return expr.value;
      case "params":
        return this.params;
      case "result":
        return this.result(expr.task, level, row);
      case "item": {
        const of = this.layout.levels.get(expr.of)!;
        return this.across(level, row, of, (at) => {
          const parentRow = this.tables.ancestor(of, at, of.depth - 1);
          return this.lists[of.index]?.get(parentRow)?.at(at - this.tables.first(of, parentRow));
        });
      }
      case "collect": {
        const group = this.layout.levels.get(expr.group)!;
        return this.across(level, row, group, (at) => ({ kind: "expr", expr: expr.each, level: group, row: at }));
      }
      case "match": {
        const arm = this.chosenArm(expr, level, row);
        return arm && { kind: "expr", expr: arm[1], level, row };
      }
      default:
        return this.combine(expr, level, row);
    }
  }

  private combine(expr: Expr, level: Level, row: number): Lazy {
    const defer = (part: Expr): Lazy => ({ kind: "expr", expr: part, level, row });
    switch (expr.kind) {
      case "field":
        return field(this.open(defer(expr.of)), expr.key);
      case "array":
        return listOf(expr.items.map(defer));
      case "object":
        return { kind: "fields", fields: expr.fields.map(([key, part]) => [key, defer(part)]) };
      case "merge": {
        const parts = [expr.fixed, expr.item].map((part) => this.open(defer(part)));
        return { kind: "fields", fields: [...new Map(parts.flatMap(fieldsOf))] };
      }
      case "entries":
        return entries(this.open(defer(expr.of)));
      case "concat":
        return listOf(concatLists(expr.lists.map((list) => this.list(list, level, row, "concat()"))));
      case "zip": {
        const lists = expr.lists.map((list) => this.list(list, level, row, "zip()"));
        return listOf(mapList(zipLists(lists, expr.fill && { value: defer(expr.fill) }), listOf));
      }
      case "product": {
        const lists = expr.lists.map(([key, list]) => [key, this.list(list, level, row, "expand()")] as const);
        return listOf(mapList(productOfLists(lists), (fields): Lazy => ({ kind: "fields", fields })));
      }
      default:
        return defer(expr);
    }
  }

  private list(expr: Expr, level: Level, row: number, user: string): List<Lazy> {
    const opened = this.open({ kind: "expr", expr, level, row });
    if (opened.kind === "list") return opened.list;
    const origin = expr.kind === "result" ? ` over the result of "${expr.task}"` : "";
    return mapList(expectArray(opened.kind === "plain" ? opened.value : {}, user + origin), plain);
  }

  private result(taskId: string, level: Level, row: number): Lazy {
    const node = this.layout.tasks.get(taskId)!;
    return node.home.depth === 0 ? this.kept(node, 0) : this.across(level, row, node.home, (at) => this.kept(node, at));
  }

  private kept(node: TaskNode, row: number): StoredValue | undefined {
    const value = this.tables.value(node, row);
    return value === IN_ROW ? rowHandle(this.limits.runId, node.task.id, this.tables.mapIndex(node.home, row)) : value;
  }

  private chosenArm(expr: Expr & { kind: "match" }, level: Level, row: number): [string, Expr] | undefined {
    const stored = this.result(expr.task, level, row);
    if (typeof stored !== "string") return undefined;
    const key = this.read(stored);
    return expr.arms.find(([name]) => name === key);
  }

  /** What `leaf` gives for the rows of `target`, with a list for each level that the reader is not inside. */
  private across(level: Level, row: number, target: Level, leaf: (row: number) => Lazy): Lazy {
    if (level === target) return leaf(row);
    const below = (depth: number, at: number): Lazy => {
      const next = target.path[depth + 1];
      if (!next) return leaf(at);
      const first = this.tables.first(next, at);
      return listOf({ length: Math.max(0, this.tables.length(next, at)), at: (i) => below(depth + 1, first + i) });
    };
    const depth = sharedDepth(level, target);
    return below(depth, this.tables.ancestor(level, row, depth));
  }
}

function plainTerm(value: unknown): Term {
  if (typeof value === "string") return { text: value };
  if (typeof value === "boolean" || (Number.isFinite(value) && !Object.is(value, -0))) return value as Term;
  return encode(value);
}

/** Drops from an item that is made of fields all but the one that is read. */
function only(key: string, item: Lazy): Lazy {
  if (typeof item !== "object" || item.kind !== "fields") return item;
  return { kind: "fields", fields: item.fields.filter(([name]) => name === key) };
}

function field(of: Opened, key: string): Lazy {
  if (of.kind === "plain") return plain(fieldOf(of.value, key));
  if (of.kind === "fields") return of.fields.find(([name]) => name === key)?.[1];
  if (key === "length") return plain(of.list.length);
  return /^\d+$/.test(key) && Number(key) < of.list.length ? of.list.at(Number(key)) : undefined;
}

function fieldsOf(of: Opened): [string, Lazy][] {
  if (of.kind === "fields") return of.fields;
  return Object.entries(mergeItem({}, of.kind === "plain" ? of.value : [])).map(([key, value]) => [key, plain(value)]);
}

function entries(of: Opened): Lazy {
  if (of.kind === "plain") return plain(entriesOf(of.value));
  if (of.kind === "fields") return listOf(of.fields.map(([key, value]) => listOf([plain(key), value])));
  return listOf({ length: of.list.length, at: (index) => listOf([plain(String(index)), of.list.at(index)]) });
}
