/** `{% for %}`, and its name `loop`. */
import type { For } from "@taskflow/sdk/jinja/ast";
import { suggest } from "@taskflow/sdk/suggest";
import { Fragment } from "../fragment.js";
import { fromFragment } from "./convert.js";
import { refuse } from "./error.js";
import { evaluate } from "./evaluate.js";
import type { Frame } from "./frame.js";
import { assign, execute, type Jump } from "./interpreter.js";
import { callable, Lookup, method, own, type Callable, type Result } from "./python/callable.js";
import { isEqual } from "./python/compare.js";
import { DictView, Generator } from "./python/containers.js";
import { isTruthy, itemsOf, Missing, type Value } from "./python/values.js";

/** As in Jinja, a loop's `if` is asked of an item only when that is needed, so it sees what the body has changed. */
export class Loop extends Lookup {
  readonly kind = "a loop";
  index = 0;
  lastChange: Value | undefined;
  private readonly kept: Value[] = [];

  constructor(
    private readonly rest: Iterator<Value>,
    private readonly passes: ((item: Value) => Promise<boolean>) | undefined,
    readonly depth: number,
    readonly recurse: Callable,
  ) {
    super();
  }

  async itemAt(index: number): Promise<Value | undefined> {
    for (let next; this.kept.length <= index && !(next = this.rest.next()).done;) {
      if (!this.passes || (await this.passes(next.value))) this.kept.push(next.value);
    }
    return this.kept[index];
  }

  async length(): Promise<number> {
    await this.itemAt(Infinity);
    return this.kept.length;
  }

  async find(name: string): Promise<Value> {
    const member = own(LOOP_MEMBERS, name);
    return member ? member(this) : new Missing(`loop has no "${name}". ${suggest(name, Object.keys(LOOP_MEMBERS))}`);
  }
}

async function neighbour(loop: Loop, step: number): Promise<Value> {
  const item = await loop.itemAt(loop.index + step);
  return item === undefined ? new Missing(`the loop has no ${step < 0 ? "previous" : "next"} item.`) : item;
}

export const LOOP_MEMBERS: Record<string, (loop: Loop) => Result> = {
  index: (loop) => BigInt(loop.index + 1),
  index0: (loop) => BigInt(loop.index),
  revindex: async (loop) => BigInt((await loop.length()) - loop.index),
  revindex0: async (loop) => BigInt((await loop.length()) - loop.index - 1),
  length: async (loop) => BigInt(await loop.length()),
  first: (loop) => loop.index === 0,
  last: async (loop) => (await loop.itemAt(loop.index + 1)) === undefined,
  previtem: (loop) => neighbour(loop, -1),
  nextitem: (loop) => neighbour(loop, 1),
  depth: (loop) => BigInt(loop.depth + 1),
  depth0: (loop) => BigInt(loop.depth),
  cycle: method("first *", (loop: Loop, first, rest) => {
    const values = [first, ...itemsOf(rest)];
    return values[loop.index % values.length] as Value;
  }),
  changed: method("*", (loop: Loop, values) => {
    const isSame = loop.lastChange !== undefined && isEqual(values, loop.lastChange);
    loop.lastChange = values;
    return !isSame;
  }),
};

export async function runLoop(node: For, iterable: Value, frame: Frame, out: Fragment, depth = 0): Promise<Jump> {
  const { target, test, body, otherwise } = node;
  const frameFor = async (item: Value): Promise<Frame> => {
    const inner = frame.inner();
    await assign(target, item, inner);
    return inner;
  };
  const recurse = callable("items", async (items) => {
    if (!node.isRecursive) refuse("loop() needs a loop that is marked `recursive`.");
    const nested = new Fragment();
    await frame.nest(() => runLoop(node, items, frame, nested, depth + 1));
    return fromFragment(nested);
  });
  const items = itemsOf(iterable);
  const { length } = items;
  const passes = test && (async (item: Value) => isTruthy(await evaluate(test, await frameFor(item))));
  const loop = new Loop(iterable instanceof DictView ? iterable.live() : items.values(), passes, depth, recurse);

  // Jinja runs `else` unless some pass has reached the end of the body.
  let hasFinishedOne = false;
  for (let item; (item = await loop.itemAt(loop.index)) !== undefined; loop.index++) {
    const inner = await frameFor(item);
    inner.names.set("loop", loop);
    const jump = await execute(body, inner, out);
    if (jump === "break") break;
    hasFinishedOne ||= !jump;
    if (iterable instanceof Generator) iterable.checkInputs();
    if (items.length !== length) refuse("a list changed its length inside a loop over it. Loop over `| list`, a copy.");
  }
  return hasFinishedOne ? undefined : execute(otherwise, frame.inner(), out);
}
