/** The state of one run: a table of integers per level, so that an item of a mapped task takes eight bytes. */
import type { MapIndex } from "@taskflow/sdk/states";
import { ARRIVED, ENDED, type Layout, type Level, type Node, RELEASED, STATUS, type TaskNode } from "./layout.js";
import { ANY_END, type Ends, type Upstreams } from "./rules.js";
import type { StoredValue } from "./types.js";

// A node's status in a row holds the `Ends` of its instances in or below that row, and these bits.
/** A short-circuit succeeded with a falsy result. */
export const STOPS = 1 << 6;
/** A short-circuit succeeded with any other result. */
export const GOES_ON = 1 << 7;
/** The bits that an instance passes up to the rows around it. */
export const OUTCOME = ANY_END | STOPS | GOES_ON;
/** All its instances in or below the row have ended. */
export const DONE = 1 << 8;
/** It ended in this very row: it is not mapped any further, or never expanded. */
export const WHOLE = 1 << 9;
/** It was reported ready, or has expanded. */
export const DECIDED = 1 << 10;
/** Where the `Ends` of its upstreams at this depth start, and those of the setups among them. */
const HEARD = 11;
const HEARD_OF_SETUPS = 17;

/**
 * The length of an expansion that has no items but one row. A mapped group's tasks are decided there as usual, so
 * they still wait for what precedes the group, and pass on its skips and failures.
 */
export const PLACEHOLDER = -1;

export class Tables {
  /** How many tasks have instances that have not ended. */
  open: number;
  /** Triples of a node, a depth and a row, in or below which the node may now be decidable. */
  readonly woken: (Node | number)[] = [];
  private readonly data: Int32Array[] = [];
  private readonly rows: number[] = [];
  private readonly values: (StoredValue | undefined)[][] = [];

  constructor({ root }: Layout) {
    this.data[root.index] = new Int32Array(root.width);
    this.open = root.tasks.length;
  }

  rowCount(level: Level): number {
    return this.rows[level.index] ?? 0;
  }

  /** Gives a level its rows under one row of its parent, and returns the first. */
  addRows(level: Level, parentRow: number, length: number): number {
    const first = this.rowCount(level);
    const end = first + Math.abs(length);
    let data = this.data[level.index];
    if (!data || data.length < end * level.width) {
      const grown = new Int32Array(Math.max(end, Math.ceil(first * 1.5)) * level.width);
      if (data) grown.set(data);
      data = this.data[level.index] = grown;
    }
    for (let row = first; row < end; row++) data[row * level.width] = parentRow;
    this.rows[level.index] = end;
    const parent = level.path[level.depth - 1]!;
    this.data[parent.index]![parentRow * parent.width + level.column] = first;
    this.data[parent.index]![parentRow * parent.width + level.column + 1] = length;
    return first;
  }

  first(level: Level, parentRow: number): number {
    return this.get(level.path[level.depth - 1]!, parentRow, level.column);
  }

  /** 0 before the level has expanded, and possibly `PLACEHOLDER` after. */
  length(level: Level, parentRow: number): number {
    return this.get(level.path[level.depth - 1]!, parentRow, level.column + 1);
  }

  /** The row at `depth` that holds a row of `level`. */
  ancestor(level: Level, row: number, depth: number): number {
    if (depth === 0) return 0;
    for (let at = level.depth; at > depth; at--) row = this.get(level.path[at]!, row, 0);
    return row;
  }

  /** The row that an index names on the way to `level`, or -1. */
  locate(level: Level, mapIndex: MapIndex): number {
    if (mapIndex.length > level.depth) return -1;
    let row = 0;
    for (let depth = 0; depth < mapIndex.length; depth++) {
      const next = level.path[depth + 1]!;
      if (mapIndex[depth]! >= this.length(next, row)) return -1;
      row = this.first(next, row) + mapIndex[depth]!;
    }
    return row;
  }

  /** A row's index, which stops before a placeholder. */
  mapIndex(level: Level, row: number): number[] {
    const mapIndex: number[] = [];
    for (let depth = level.depth; depth > 0; depth--) {
      const at = level.path[depth]!;
      const parentRow = this.get(at, row, 0);
      if (this.length(at, parentRow) !== PLACEHOLDER) mapIndex.push(row - this.first(at, parentRow));
      row = parentRow;
    }
    return mapIndex.reverse();
  }

  status(node: Node, depth: number, row: number): number {
    return this.get((node.own ?? node.scope).path[depth]!, row, node.columns[depth]! + STATUS);
  }

  markDecided({ scope, columns }: Node, row: number): void {
    this.data[scope.index]![row * scope.width + columns[scope.depth]! + STATUS]! |= DECIDED;
  }

  value(node: TaskNode, row: number): StoredValue | undefined {
    return this.values[node.task.index]?.[row];
  }

  setValue(node: TaskNode, row: number, value: StoredValue | undefined): void {
    if (value === undefined || !node.keepsValues) return;
    const values = (this.values[node.task.index] ??= []);
    // A write far past the end would turn the array into a slow dictionary.
    while (values.length < row) values.push(undefined);
    values[row] = value;
  }

  /** Whether all that a node waits for, besides its trigger rule, has ended. */
  released({ scope, columns, holds, holdCounts }: Node, row: number): boolean {
    if (holds.length === 0) return true;
    for (let depth = scope.depth; depth >= 0; depth--) {
      const level = scope.path[depth]!;
      if (this.get(level, row, columns[depth]! + RELEASED) < holdCounts[depth]!) return false;
      row = this.get(level, row, 0);
    }
    return true;
  }

  /** Keeps a node from ever being `released` in or below a row. */
  withhold({ scope, columns }: Node, depth: number, row: number): void {
    const level = scope.path[depth]!;
    this.data[level.index]![row * level.width + columns[depth]! + RELEASED]!--;
  }

  upstreams({ scope, columns, upstreamCounts }: Node, row: number): Upstreams {
    let status = 0;
    let done = true;
    for (let depth = scope.depth; depth >= 0; depth--) {
      const level = scope.path[depth]!;
      status |= this.get(level, row, columns[depth]! + STATUS);
      done &&= this.get(level, row, columns[depth]! + ARRIVED) === upstreamCounts[depth];
      row = this.get(level, row, 0);
    }
    return { ends: (status >> HEARD) & ANY_END, setups: (status >> HEARD_OF_SETUPS) & ANY_END, done };
  }

  /** Ends a task in a row. The rows around it, and their listeners, hear only of a new kind of end and of the last. */
  end(node: TaskNode, depth: number, row: number, outcome: number): void {
    for (let flags = DONE | WHOLE; ; depth--) {
      const level = node.home.path[depth]!;
      const data = this.data[level.index]!;
      const at = row * level.width + node.columns[depth]! + STATUS;
      const before = data[at]!;
      const after = before | outcome | flags;
      if (before & DONE || after === before) return;
      data[at] = after;
      this.notify(node, level, row, after & ANY_END, flags !== 0);
      if (depth === 0) {
        if (flags) this.open--;
        return;
      }
      row = data[row * level.width]!;
      if (!flags) continue;
      const parent = level.path[depth - 1]!;
      const ended = ++this.data[parent.index]![row * parent.width + node.columns[depth - 1]! + ENDED]!;
      const length = this.length(level, row);
      flags = length === PLACEHOLDER ? DONE | WHOLE : ended === length ? DONE : 0;
    }
  }

  private notify(node: TaskNode, level: Level, row: number, ends: Ends, done: boolean): void {
    const { depth } = level;
    const data = this.data[level.index]!;
    const heard = (ends << HEARD) | (node.task.manifest.role === "setup" ? ends << HEARD_OF_SETUPS : 0);
    for (const { kind, to } of node.listeners[depth]!) {
      const at = row * level.width + to.columns[depth]!;
      const status = data[at + STATUS]!;
      if (status & (DECIDED | DONE)) continue;
      let news: boolean;
      if (kind === "upstream") {
        data[at + STATUS] = status | heard;
        news = (done && ++data[at + ARRIVED]! === to.upstreamCounts[depth]) || (status | heard) !== status;
      } else {
        news = done && ++data[at + RELEASED]! === to.holdCounts[depth];
      }
      if (news) this.woken.push(to, depth, row);
    }
  }

  private get(level: Level, row: number, column: number): number {
    return this.data[level.index]![row * level.width + column]!;
  }
}
