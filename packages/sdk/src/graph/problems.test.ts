import { expect, test } from "vitest";
import {
  chain,
  dag,
  empty,
  type Flow,
  group,
  task,
  taskGroup,
  triggerDag,
  type XComArg,
  zip,
} from "../entries/index.js";
import { buildDag } from "./build-dag.js";
import { build, Steps } from "./test-support.js";

type Wire = Parameters<typeof build>[0];
const said = ({ problems }: ReturnType<typeof build>) =>
  problems.map(({ code, message, fix }) => `${code}: ${message} ${fix}`);
/** Stands for what a user without type checks could write. */
const untyped = (value: unknown) => value as never;

const nest = (times: number, core: unknown, wrap: (inner: unknown) => unknown) =>
  Array.from({ length: times }).reduce(wrap, core);

test.each<[string, Wire, RegExp]>([
  [
    "a string",
    (self) => self.a(String(untyped(self.list().length))),
    /^reference-as-value: list\(\)\.length .* string or a number/,
  ],
  ["a loop", (self) => void Array.from(untyped(self.list())), /^reference-as-value: .* iterate .*expand/],
  ["an await", (self) => void Promise.resolve(self.a()), /^reference-as-value: .* await/],
  ["a spread", (self, params) => self.a({ ...params }), /^reference-as-value: params .* spread/],
  [
    "a function argument",
    (self) => self.a({ ok: self.b(), save() {} }),
    /^invalid-argument: Argument 1 of a\.save is a function/,
  ],
  [
    "a reference in a Map",
    (self) => self.a(new Map([[1, self.b()]])),
    /^invalid-argument: .* a Map that holds a reference/,
  ],
  ["an uncalled task", (self) => chain(untyped(self.a), self.b()), /^invalid-argument: .*Call the task/],
  ["zip of a number", () => zip(untyped(3)), /^invalid-argument: zip takes lists, not 3/],
  ["a class that is no DAG", () => triggerDag(untyped(Steps)), /^invalid-argument: triggerDag needs a class with @dag/],
  [
    "expand of a string",
    (self) => self.a.expand(untyped("abc")),
    /^invalid-expand: a\.expand takes a list or an object of lists, not "abc"/,
  ],
  [
    "expand of a field",
    (self) => self.a.expand(untyped({ x: 3 })),
    /^invalid-expand: a\.expand needs a list for "x", not 3/,
  ],
  [
    "a fixed and mapped field",
    (self) => self.a.partial(untyped({ x: 1 })).expand(untyped({ x: [2] })),
    /"x", which partial has fixed/,
  ],
  [
    "an unknown option",
    (self) => self.a.override(untyped({ retrys: 2 }))(),
    /^invalid-option: .*"retrys"\. Did you mean "retries"/,
  ],
  [
    "a bad duration",
    (self) => self.a.override({ timeout: "5 mins" })(),
    /^invalid-option: The option "timeout" must be a duration.*"5 mins"/,
  ],
  ["a bad rule", (self) => self.a.override(untyped({ triggerRule: "all_don" }))(), /Did you mean "all_done"/],
  [
    "a reference as an option",
    (self, params) => self.a.override(untyped({ pool: params.user }))(),
    /params\.user\. Options are fixed at build time/,
  ],
  [
    "a callback in wiring",
    () => group("g", () => {}, untyped({ defaults: { onFailure() {} } })),
    /"defaults\.onFailure" must be set in a decorator/,
  ],
  ["a teardown's rule", (self) => self.close.override({ triggerRule: "always" })(), /^invalid-option: A teardown/],
  ["a path as an id", () => empty("../up"), /^invalid-id: "\.\.\/up" cannot be an id/],
  ["a long id", () => group("g".repeat(200), () => empty("e".repeat(60))), /^invalid-id: .* 261 characters/],
  ["a repeated id", (self) => [self.a(), self.b.override({ id: "a" })()], /^duplicate-id: The id "a" is used twice/],
  ["a group named as a task", (self) => [self.a(), group("a", () => {})], /^duplicate-id/],
  [
    "an unpushed result",
    (self) => self.b([self.a.override({ pushXCom: false })()]),
    /^unpushed-result: The result of "a" is read/,
  ],
  ["a value that doubles", (self) => self.b(nest(60, self.a(), (inner) => [inner, inner])), /^too-large: A value/],
  ["a deep value", (self) => self.b(nest(100_000, self.a(), (inner) => ({ inner }))), /^too-large: A value/],
  ["async wiring", () => group("g", async () => {}), /^invalid-dag: Wiring cannot be async/],
  ["too many edges", (self) => chain(...[0, 1].map(() => Array.from({ length: 1500 }, () => self.a()))), /^too-large/],
])("%s is one problem", (_, wire, expected) => {
  expect(said(build(wire))).toEqual([expect.stringMatching(expected)]);
});

test.each([
  [{ schedule: "0 25 * * *" }, /^invalid-schedule: "0 25 \* \* \*" is not a cron expression: .*hour/],
  [{ schedule: "0 0 30 2 *" }, /never matches/],
  [{ schedule: "2026-01-01T00:00:00" }, /is not a cron expression/],
  [{ schedule: [] }, /a list of 1 to 100/],
  [{ schedule: ["@daily", "0 25 * * *"] }, /"0 25 \* \* \*" is not a cron/],
  [{ schedule: ["@daily", "@once"] }, /"@once" takes no other cron/],
  [{ schedule: { cron: "@daily", except: "12-25" } }, /schedule\.except cannot be "12-25"/],
  [{ schedule: { every: "1h", except: ["02-29", "2026-02-29"] } }, /has "2026-02-29", which is no day/],
  [{ schedule: { cron: "@yearly", except: ["01-01"] } }, /leaves out every tick/],
  [{ schedule: { every: "0s" } }, /schedule\.every cannot be "0s"/],
  [{ schedule: { assets: [] } }, /schedule\.assets/],
  [{ schedule: { assets: { all: ["a", { any: [] }] } } }, /schedule\.assets\.all\[1\]\.any cannot/],
  [{ schedule: { assets: { any: ["a"], all: ["b"] } } }, /schedule\.assets cannot/],
  [{ schedule: { assets: ["a"], cron: "61 * * * *" } }, /61/],
  [{ timezone: "Europe/Berln" }, /Did you mean "Europe\/Berlin"/],
  [{ startDate: "2026-02-30" }, /not a valid date/],
  [{ startDate: "2026-02-02", endDate: "2026-02-01" }, /is before startDate/],
  [{ defaults: { poolSlots: 0 } }, /"defaults\.poolSlots" must be a whole number from 1, not 0/],
  [{ defaults: { params: { at: new Date(0) } } }, /JSON values/],
  [{ onFailure: Steps }, /"onFailure" must be a function, a notifier/],
  [{ params: { user: "kk" } }, /"params" must be a schema/],
  [{ id: "my dag" }, /^invalid-id/],
])("@dag(%j) is one problem", (options, expected) => {
  expect(said(build(() => {}, untyped(options)))).toEqual([expect.stringMatching(expected)]);
});

test("order alone may follow a task that pushes nothing", () => {
  expect(said(build((self) => chain(self.a.override({ pushXCom: false })(), self.b())))).toEqual([]);
});

test("each cycle is shown by its shortest path, however long the chain around it", () => {
  const built = build((self) => {
    const steps = Array.from({ length: 10_000 }, () => self.a());
    chain(...steps, steps[0]);
    const b = self.b();
    chain(self.d(self.c(b)), b);
  });
  expect(said(built)).toEqual([
    expect.stringMatching(/^cycle: .*: a -> a__1 -> .* -> … -> .* -> a__9999 -> a\. /),
    expect.stringMatching(/^cycle: .*: b -> c -> d -> b\. .*from "d" to "b"/),
  ]);
});

test("a task that follows its own group is a cycle", () => {
  const built = build((self) => {
    const whole = group("g", () => ({ inner: self.a() }));
    chain(whole, whole.inner);
  });
  expect(said(built)).toEqual([expect.stringContaining("g.a -> g.a")]);
});

test("all problems come in one pass, each with its places", () => {
  let line = 0;
  const at = (line: number) => ({ file: "dag.ts", line, column: 1 });
  @dag()
  class Mistakes {
    @task({ id: "same" }) one() {}
    @task({ id: "same", retries: -1 }) two() {}
    async forgotten() {
      throw new Error("must not run");
    }
    @taskGroup() each(this: Flow<Mistakes>, { item, keep }: { item: XComArg<number>; keep: XComArg<number>[] }) {
      keep.push(item);
    }
    @task() read(_items: number[]) {}
    flow(this: Flow<Mistakes>) {
      const keep: XComArg<number>[] = [];
      const statements = [
        () => [this.one(), this.one()],
        () => this.two(),
        () => this.forgotten(),
        () => this.each.partial({ keep }).expand({ item: [1] }),
        () => this.read(keep),
      ];
      for (const statement of statements) {
        line++;
        statement();
      }
    }
  }
  const { problems } = buildDag(Mistakes, { position: () => at(line), declaration: () => at(100) });
  expect(problems).toMatchObject([
    { code: "invalid-option", field: "retries", positions: [at(100)] },
    { code: "duplicate-id", positions: [at(2), at(1)] },
    { code: "undecorated-method", positions: [at(3), at(100)] },
    { code: "invalid-expand", positions: [at(5)] },
  ]);
});

test("a method that wires nothing needs a decorator, unless the compiler knows it for wiring", () => {
  @dag()
  class Hook {
    extra() {}
    flow(this: Flow<Hook>) {
      this.extra();
    }
  }
  expect(said(buildDag(Hook))).toEqual([expect.stringMatching(/^undecorated-method: extra /)]);
  expect(said(buildDag(Hook, { isWiring: () => true }))).toEqual([]);
});

test("a class needs @dag and flow", () => {
  expect(buildDag(Steps).problems.map(({ message }) => message)).toEqual([
    "The class Steps is not a DAG.",
    "The class Steps has no flow method.",
  ]);
});

test("a task's option on a DAG is sent to its defaults", () => {
  expect(build(() => {}, untyped({ retries: 3 })).problems).toMatchObject([
    { message: 'There is no option "retries".', fix: "Move it into defaults: { retries: ... }." },
  ]);
});
