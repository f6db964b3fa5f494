/** Random pipelines that use every kind of node, wired through the real builder. */
import {
  chain,
  concat,
  dag,
  empty,
  entries,
  match,
  task,
  taskGroup,
  zip,
  zipLongest,
} from "@taskflow/sdk/entries/index";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { TRIGGER_RULES } from "@taskflow/sdk/states";
import { type Random, seeded } from "./drive.js";
import { decorate, manifestOf, type Self } from "./dynamic.js";
import type { Behaviour } from "./model.js";

/** What earlier steps offer to later ones. */
interface Known {
  nodes: unknown[];
  lists: unknown[];
}

/** These may start before their inputs have ended, so they get none. */
const EARLY = new Set(["one_success", "one_failed", "one_done", "always"]);

class Wirer {
  private count = 0;
  /** The body of the mapped group that is being called. */
  body: (item: unknown) => unknown = () => undefined;

  constructor(private readonly random: Random) {}

  steps(self: Self, outer: Known, depth: number, count: number): unknown {
    const known = { nodes: [...outer.nodes], lists: [...outer.lists] };
    for (let step = 0; step < count; step++) known.nodes.push(this.step(self, known, depth));
    return known.nodes.at(-1);
  }

  private step(self: Self, known: Known, depth: number): unknown {
    const roll = this.random();
    const listed = (node: unknown) => (known.lists.push(node), node);
    if (roll < 0.15) return listed(this.call(self, "list", known));
    if (roll < 0.3) return listed(this.call(self, "work", known, this.list(known)));
    if (roll < 0.36) return this.after(known, empty(`empty${this.count++}`, { triggerRule: this.pick(TRIGGER_RULES) }));
    if (roll < 0.5) {
      const gate = this.call(
        self,
        this.pick(["branch", "stop", "stopChildren"]),
        known,
        this.chance(0.15) && this.list(known),
      );
      for (let child = 0; child < 2; child++) known.nodes.push(this.link(gate, this.call(self, "work", known)));
      return this.chance(0.5) ? gate : known.nodes.at(-1);
    }
    if (roll < 0.58) return this.resource(self, known, depth);
    if (roll < 0.68 && depth < 2) {
      const arm = () => (this.chance(0.2) ? "constant" : this.steps(self, known, depth + 1, this.pick([1, 2])));
      return match(this.call(self, "key", known) as never, { a: arm, b: arm } as never, { id: `match${this.count++}` });
    }
    if (roll < 0.8 && depth < 2) {
      this.body = (item) => {
        const first = self.list!.override({ id: `list${this.count++}` })(item);
        return this.steps(
          self,
          { nodes: [...known.nodes, first], lists: [...known.lists, first] },
          depth + 1,
          this.pick([1, 2, 3]),
        );
      };
      return listed(this.after(known, self.each!.override({ id: `group${this.count++}` }).expand(this.list(known))));
    }
    return this.call(self, "work", known);
  }

  private resource(self: Self, known: Known, depth: number): unknown {
    const setup = this.call(self, "open", known);
    const first = this.link(setup, this.call(self, "work", known));
    const last = this.link(first, this.step(self, { nodes: [first], lists: known.lists.slice() }, depth + 1));
    if (this.chance(0.2)) return last;
    const teardown = self.close!.override({ id: `close${this.count++}` })(setup);
    return this.link(last, teardown);
  }

  private call(self: Self, method: string, known: Known, over?: unknown): unknown {
    const triggerRule = this.chance(0.5) ? "all_success" : this.pick(TRIGGER_RULES);
    const handle = self[method]!.override({
      id: `${method}${this.count++}`,
      triggerRule,
      allowFailure: this.chance(0.2),
    });
    if (over) return this.after(known, handle.expand(over));
    return this.after(known, EARLY.has(triggerRule) ? handle() : handle(this.some(known.nodes)));
  }

  private list({ lists }: Known): unknown {
    const one = () =>
      (lists.length > 0 && this.chance(0.8) ? this.pick(lists) : this.pick([[], [1], [1, 2, 3]])) as never;
    const forms = [
      one,
      one,
      one,
      () => ({ x: one(), y: one() }),
      () => zip(one(), one()),
      () => zipLongest(0, one(), one()),
      () => concat(one(), one()),
      () => entries({ p: one(), q: 2 }),
    ];
    return this.pick(forms)();
  }

  private after({ nodes }: Known, node: unknown): unknown {
    return this.link(this.some(nodes), node);
  }

  private link(from: unknown, to: unknown): unknown {
    chain(from as never, to as never);
    return to;
  }

  private some(nodes: unknown[]): unknown[] {
    return nodes.filter(() => this.chance(0.9 / nodes.length));
  }

  private pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.random() * choices.length)]!;
  }

  private chance(probability: number): boolean {
    return this.random() < probability;
  }
}

export function randomDag(seed: string, steps = 6): DagManifest {
  const wirer = new Wirer(seeded(seed));
  class Pipeline {
    flow(this: Self): unknown {
      return wirer.steps(this, { nodes: [], lists: [] }, 0, steps);
    }
  }
  const decorators = {
    work: task(),
    list: task(),
    key: task(),
    branch: task.branch(),
    stop: task.shortCircuit(),
    stopChildren: task.shortCircuit({ ignoreTriggerRules: false }),
    open: task.setup(),
    close: task.teardown(),
  };
  for (const [name, decorator] of Object.entries(decorators)) decorate(Pipeline, name, decorator, () => {});
  decorate(Pipeline, "each", taskGroup(), (item: unknown) => wirer.body(item));
  dag({ id: "random" })(Pipeline);
  return manifestOf(Pipeline);
}

/** Each instance does the same whenever it runs. `trouble` is the chance that it fails, skips or returns a wrong value. */
export function randomBehaviour(seed: string, { tasks }: DagManifest, trouble: number): Behaviour {
  return (manifest, mapIndex) => {
    const name = `${manifest.id} ${mapIndex.join()}`;
    const random = seeded(`${seed} ${name}`);
    const [roll, choice] = [random(), random()];
    if (roll < trouble) return { state: roll < trouble / 2 ? "failed" : "skipped" };
    const wrong = roll > 1 - trouble / 2;
    const children = tasks.filter(({ upstream }) => upstream.includes(manifest.id)).map(({ id }) => id);
    const values: Record<string, unknown> = {
      list: wrong ? 5 : Array.from({ length: Math.floor(choice * 4) }, (_, index) => `${name}/${index}`),
      key: wrong ? "c" : choice < 0.5 ? "a" : "b",
      branch: children.filter(() => random() < 0.5),
      stop: choice < 0.6,
      stopChildren: choice < 0.6,
    };
    return { state: "success", value: values["code" in manifest ? manifest.code.method : ""] ?? name };
  };
}
