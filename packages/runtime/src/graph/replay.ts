/** Holds the instances that ended before a graph was built, until the expansions that give them their rows. */
import type { Level, TaskNode } from "./layout.js";
import { DONE, OUTCOME, type Tables } from "./tables.js";
import type { MapIndex } from "@taskflow/sdk/states";
import type { StoredValue } from "./types.js";

/** The stored instances of one task under one row, by their index in the next level. */
interface StoredEnds {
  outcomes: number[];
  values: (StoredValue | undefined)[];
  below: StoredEnds[];
  /** The outcome of a stored row that stands for all those below it that have none of their own. */
  rest: number;
}

const empty = (): StoredEnds => ({ outcomes: [], values: [], below: [], rest: 0 });

export class Replay {
  private readonly roots = new Map<TaskNode, StoredEnds>();
  /** By task, depth and row. */
  private readonly waiting = new Map<string, StoredEnds>();

  constructor(private readonly tables: Tables) {}

  add(node: TaskNode, mapIndex: MapIndex, outcome: number, value: StoredValue | undefined): void {
    if (mapIndex.length > node.home.depth) return;
    let stored = this.roots.get(node);
    if (!stored) this.roots.set(node, (stored = empty()));
    let position = 0;
    for (const index of mapIndex) {
      stored = stored.below[position] ??= empty();
      position = index;
    }
    stored.outcomes[position] = outcome;
    if (node.keepsValues && mapIndex.length === node.home.depth) stored.values[position] = value;
  }

  /** Ends what needs no expansion. */
  begin(): void {
    for (const [node, stored] of this.roots) this.restore(node, 0, 0, stored, 0, 0);
    this.roots.clear();
  }

  /** One more than the highest index that is stored for a level that has not expanded in this row. */
  length(level: Level, parentRow: number): number {
    let length = 0;
    for (const node of this.waiting.size > 0 ? level.tasks : []) {
      const stored = this.waiting.get(keyOf(node, level.depth - 1, parentRow));
      if (stored) length = Math.max(length, stored.outcomes.length, stored.below.length);
    }
    return length;
  }

  /** Ends the stored instances among a level's new rows. Those beyond the expansion are dropped. */
  expanded(level: Level, parentRow: number): void {
    const first = this.tables.first(level, parentRow);
    const length = this.tables.length(level, parentRow);
    for (const node of level.tasks) {
      const key = this.waiting.size > 0 && keyOf(node, level.depth - 1, parentRow);
      const stored = key ? this.waiting.get(key) : undefined;
      if (key) this.waiting.delete(key);
      // A task that ended as a whole before its group expanded has ended in every item.
      const status = this.tables.status(node, level.depth - 1, parentRow);
      const rest = status & DONE ? status & OUTCOME : (stored?.rest ?? 0);
      if (!stored && !rest) continue;
      for (let index = 0; index < Math.abs(length); index++) {
        this.restore(node, level.depth, first + index, length > 0 ? stored : undefined, index, rest);
      }
    }
  }

  private restore(
    node: TaskNode,
    depth: number,
    row: number,
    stored: StoredEnds | undefined,
    at: number,
    rest: number,
  ): void {
    const outcome = stored?.outcomes[at] ?? rest;
    const below = stored?.below[at];
    if (below) {
      below.rest = outcome;
      this.waiting.set(keyOf(node, depth, row), below);
    } else if (outcome) {
      this.tables.setValue(node, row, stored?.values[at]);
      this.tables.end(node, depth, row, outcome);
    }
  }
}

function keyOf(node: TaskNode, depth: number, row: number): string {
  return `${node.task.index} ${depth} ${row}`;
}
