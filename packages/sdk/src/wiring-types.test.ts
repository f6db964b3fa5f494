/** Checked by `tsc`: each `@ts-expect-error` fails the check if its line compiles. Nothing here is wired for real. */
import { expect, expectTypeOf, test } from "vitest";
import { z } from "zod";
import {
  approval,
  chain,
  concat,
  context,
  dag,
  empty,
  entries,
  type Flow,
  type GraphNode,
  group,
  match,
  notYet,
  type Output,
  type Params,
  task,
  taskGroup,
  triggerDag,
  use,
  type XComArg,
  zip,
  zipLongest,
} from "./entries/index.js";

const Settings = z.object({ user: z.string().default("kk"), limit: z.number().optional() });

class Library {
  @task() vacuum(_table: string): number {
    return 0;
  }
  flow(this: Flow<Library>) {
    return this.vacuum("orders");
  }
}

class Pipeline {
  readonly tables = ["orders"];

  @task() async files(): Promise<string[]> {
    return [];
  }
  @task() stats(): { count: number; at: Date; range: [number, string]; owner?: { name: string } } {
    throw new Error("not run");
  }
  @task() cached(): string[] | undefined {
    return undefined;
  }
  @task() parse(text: string) {
    return JSON.parse(text);
  }
  @task() size(): "small" | "large" {
    return "small";
  }
  @task() isReady(): boolean {
    return true;
  }
  @task() sensor(found?: string) {
    return found ?? notYet();
  }
  @task() length(text: string): number {
    return text.length;
  }
  @task() caption(_input: { file: string; user: string; language?: string }): { text: string } {
    return { text: "" };
  }
  @task() add(a: number, b: number): number {
    return a + b;
  }
  @task() sum(_numbers: number[]): void {}

  @taskGroup() measure(this: Flow<Pipeline>, file: XComArg<string>) {
    return { length: this.length(file) };
  }
  @taskGroup() load(this: Flow<Pipeline>, { file, table }: { file: XComArg<string>; table: string }) {
    return this.length.override({ id: table })(file);
  }
  @taskGroup() named(this: Flow<Pipeline>, id: string) {
    empty(id);
  }
  @taskGroup() pair(this: Flow<Pipeline>, input: XComArg<{ file: string; user: string }>) {
    return [this.caption(input)];
  }
}

/** The type that a piece of wiring has when the DAG runs. */
declare function valueOf<W>(wiring: W): Output<W>;

function inferred(self: Flow<Pipeline>, params: Params<typeof Settings>) {
  expectTypeOf(self.files()).toEqualTypeOf<XComArg<string[]>>();
  expectTypeOf(self.files().length).toEqualTypeOf<XComArg<number>>();
  expectTypeOf(valueOf(self.files()[0]!)).toEqualTypeOf<string>();
  expectTypeOf(valueOf(self.cached().length)).toEqualTypeOf<number | undefined>();
  self.length.expand(self.parse("{}").page.names);
  expectTypeOf(self.stats()).toExtend<XComArg<ReturnType<Pipeline["parse"]>>>();
  expectTypeOf(self.tables).toEqualTypeOf<string[]>();
  expectTypeOf(valueOf(self.stats().at)).toEqualTypeOf<Date>();
  expectTypeOf(valueOf(self.stats().range[1])).toEqualTypeOf<string>();
  expectTypeOf(valueOf(self.stats().owner.name)).toEqualTypeOf<string | undefined>();
  expectTypeOf(valueOf(self.sensor())).toEqualTypeOf<string>();
  expectTypeOf(valueOf(params.user)).toEqualTypeOf<string>();
  expectTypeOf(valueOf(use(Library).vacuum("orders"))).toEqualTypeOf<number>();
  expectTypeOf(context(Settings).params.user).toEqualTypeOf<string>();
  self.sum([self.add(1, self.stats().count), 3]);

  expectTypeOf(valueOf(self.length.expand(self.files()))).toEqualTypeOf<number[]>();
  expectTypeOf(valueOf(self.caption.partial({ user: params.user }).expand({ file: self.files() }))).toEqualTypeOf<
    { text: string }[]
  >();
  self.caption
    .override({ pool: "gpu" })
    .partial({ user: "kk" })
    .expand([{ file: "a" }, { file: params.user }]);
  expectTypeOf(valueOf(zip(self.files(), [1, 2]))).toEqualTypeOf<[string, number][]>();
  expectTypeOf(valueOf(zipLongest(null, self.files(), [1]))).toEqualTypeOf<[string | null, number | null][]>();
  expectTypeOf(valueOf(concat(self.files(), ["a"]))).toEqualTypeOf<string[]>();
  expectTypeOf(valueOf(entries(self.caption({ file: "a", user: "b" })))).toEqualTypeOf<[string, string][]>();

  expectTypeOf(valueOf(self.measure("a"))).toEqualTypeOf<{ length: number }>();
  expectTypeOf(valueOf(self.measure.expand(self.files()))).toEqualTypeOf<{ length: number }[]>();
  expectTypeOf(valueOf(self.load.partial({ table: "t" }).expand({ file: self.files() }))).toEqualTypeOf<number[]>();
  expectTypeOf(valueOf(self.pair.partial({ user: "kk" }).expand({ file: ["a"] }))).toEqualTypeOf<
    { text: string }[][]
  >();
  self.pair.expand({ user: ["kk"], file: self.files() });
  self.caption(group("g", () => ({ file: "a", user: params.user })));
  self.sum(group("g", () => [self.length("a"), 2]));
  expectTypeOf(self.named("a")).toEqualTypeOf<GraphNode>();
  chain(
    self.named("a"),
    [self.files(), undefined],
    group("g", () => [self.files()]),
    triggerDag("other"),
  );

  expectTypeOf(valueOf(triggerDag(Library, { wait: true }).result)).toEqualTypeOf<number>();
  expectTypeOf(valueOf(triggerDag(Library))).toEqualTypeOf<{ runId: string }>();

  const chosen = match(self.size(), { small: () => self.length("a"), large: () => "none" });
  expectTypeOf(valueOf(chosen)).toEqualTypeOf<number | string>();
  match(self.isReady(), { true: () => self.files(), false: () => {} });
  const answer = approval("go", { prompt: params.user, form: z.object({ note: z.string() }) });
  expectTypeOf(valueOf(answer.note)).toEqualTypeOf<string>();
}

function rejected(self: Flow<Pipeline>, params: Params<typeof Settings>) {
  // @ts-expect-error a list is not a string
  self.length(self.files());
  // @ts-expect-error the limit may be undefined
  self.add(params.limit, 1);
  // @ts-expect-error no such field
  self.length(self.stats().name);
  // @ts-expect-error a reference is not an array
  self.files().map(String);
  // @ts-expect-error an argument is missing
  self.add(1);
  // @ts-expect-error an override holds data only
  self.files.override({ onFailure() {} });
  // @ts-expect-error no such rule
  self.files.override({ triggerRule: "sometimes" });

  // @ts-expect-error not a list
  self.length.expand(self.length("a"));
  // @ts-expect-error user is neither fixed nor mapped
  self.caption.expand({ file: self.files() });
  // @ts-expect-error no such argument
  self.caption.partial({ usr: "kk" });
  // @ts-expect-error user is fixed already
  self.caption.partial({ user: "kk" }).expand({ file: ["a"], user: ["b"] });
  // @ts-expect-error two parameters
  self.add.expand([1, 2]);

  // @ts-expect-error the group reads table while wiring, so it cannot be a reference
  self.load({ file: "a", table: params.user });
  // @ts-expect-error nor through partial
  self.load.partial({ table: params.user });
  // @ts-expect-error nor by mapping over it
  self.load.expand({ file: ["a"], table: ["t"] });
  // @ts-expect-error nor by mapping over objects
  self.load.expand([{ file: "a", table: "t" }]);
  // @ts-expect-error nor as the whole item
  self.named.expand(["a"]);

  // @ts-expect-error an arm is missing
  match(self.size(), { small: () => 1 });
  // @ts-expect-error an arm can never be chosen
  match(self.size(), { small: () => 1, large: () => 2, huge: () => 3 });
  // @ts-expect-error no set of arms covers every string
  match(self.sensor(), { a: () => 1 });
  // @ts-expect-error the task was not called
  chain(self.files, self.size());

  // @ts-expect-error a DAG needs a flow method
  @dag()
  class Misdecorated {
    // @ts-expect-error a branch returns ids
    @task.branch()
    choose() {
      return 3;
    }
    // @ts-expect-error a task is an instance method
    @task()
    static shared() {}
  }
  return Misdecorated;
}

function canFail(self: Flow<Pipeline>) {
  // @ts-expect-error this shows that a wrong expectation does not compile
  expectTypeOf(valueOf(self.files())).toEqualTypeOf<number[]>();
}

test("wiring functions refuse to run outside a build", () => {
  expect(() => chain()).toThrow(/chain\(\) works only in wiring/);
  expect([inferred, rejected, canFail]).toHaveLength(3);
});
