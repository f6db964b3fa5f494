import { rmSync } from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { installationRoot } from "../support/installation.js";
import { createProject } from "../support/project.js";
import { built, dagFile, diagnosed, OUT, read } from "./support.js";

const IMPORTS = 'import { chain, dag, match, task, taskGroup, zip, type Flow, type XComArg } from "taskflow-ts";';

test("type errors in DAG files, the config and their imports fail the build; others do not", async () => {
  const project = createProject({
    "dags/a.ts": dagFile("a", "return [helper, process.pid, COLOUR];", 'import { helper } from "../lib/helper.js";'),
    "dags/a.test.ts": "const ignored: string = 1;",
    "lib/helper.ts": "export const helper: string = 1;",
    "lib/unused.ts": "export const unused: string = 1;",
    "types/global.d.ts": "declare const COLOUR: string;",
    "taskflow.config.ts": "const size: number = JSON.stringify(1); export default {};",
  });
  const { exitCode, stderr } = await project.taskflow("build");
  expect(exitCode).toBe(1);
  expect(stderr).toContain(
    "lib/helper.ts:1:14 - error TF4001: Type 'number' is not assignable to type 'string'. [TS2322]",
  );
  expect(stderr).toContain("> 1 | export const helper: string = 1;");
  expect(stderr).toContain("taskflow.config.ts:1:7");
  expect(stderr).toContain("The build failed with 2 errors.");
});

test("a type error that speaks of the SDK's types says what to do", async () => {
  const source = `${IMPORTS}
    @dag() export class A {
      @task() size() { return String(1); }
      @task() private hidden() {}
      flow(this: Flow<A>) {
        this.hidden();
        match(this.size(), { small: () => 1 });
      }
    }`;
  const found = await diagnosed(createProject({ "dags/a.ts": source }));
  expect(found.map(({ fix }) => fix)).toEqual([
    expect.stringContaining("drop `private`"),
    expect.stringContaining("a return type such as"),
  ]);
});

test("an item of a list, and a field of untyped data, can be passed on", async () => {
  const source = `${IMPORTS}
    @dag() export class A {
      @task() files() { return ["a", "b"]; }
      @task() page() { return JSON.parse('{"body":{"names":["c"]}}'); }
      @task() shout(name: string) { return name.toUpperCase(); }
      flow(this: Flow<A>) { return [this.shout(this.files()[1]), this.shout.expand(this.page().body.names)]; }
    }`;
  expect((await createProject({ "dags/a.ts": source }).json("run", "A")).result).toEqual(["B", ["C"]]);
});

test("a project needs nothing installed, not even zod", async () => {
  const project = createProject({
    "dags/a.ts": dagFile("a", "return z.string().parse(process.title);", 'import { z } from "zod";'),
  });
  rmSync(path.join(project.root, "node_modules"), { recursive: true });
  expect((await built(project)).packages).toHaveProperty("zod");
});

test("a broken tsconfig is reported at its place", async () => {
  const project = createProject({
    "dags/a.ts": dagFile("a"),
    "tsconfig.json": '{ "compilerOptions": { "strict": tru } ',
  });
  const found = await diagnosed(project);
  expect(new Set(found.map(({ span }) => span?.file))).toEqual(new Set(["tsconfig.json"]));
});

test.each(["", "// Nothing /* yet.\n/* { */\n"])("a tsconfig that holds only %j is accepted", async (text) => {
  const files = { "dags/a.ts": dagFile("a"), "taskflow.config.ts": "export default {};", "tsconfig.json": text };
  expect((await built(createProject(files))).dags).toHaveLength(1);
});

test("a result that cannot cross XCom is refused by the name of its field", async () => {
  const source = `${IMPORTS}
    import { createReadStream } from "node:fs";
    // é😀 shifts bytes and code units apart.
    class Client { url = ""; }
    interface Tree { kids: Tree[]; id: string & { brand: 1 }; at: Date; raw: Buffer; seen: Map<string, Set<bigint>>; url: URL }
    type Deep<T> = { next: Deep<T[]>; value: T };
    enum Size { Small, Large }
    @dag() export class A {
      @task() rows() { return { rows: [{ save: () => 1 }] }; }
      @task() async client() { return { "the client": Math.random() > 1 ? new Client() : null }; }
      @task() stream() { return createReadStream("x"); }
      @task() pending() { return new Map([["a", fetch("x")]]); }
      @task() failure(): [number, Error] { return [1, new Error()]; }
      @task() tree(): Tree { return null!; }
      @task() deep(): Deep<Size> { return null!; }
      @task() matched() { return "a".match(/a/); }
      @task() same<T>(value: T) { return value; }
      @task({ pushXCom: false }) kept() { return new Client(); }
      flow(this: Flow<A>) {
        chain(this.rows(), this.client(), this.stream(), this.pending(), this.failure());
        chain(this.tree(), this.deep(), this.matched(), this.same(1), this.kept());
      }
    }`;
  const found = await diagnosed(createProject({ "dags/a.ts": `\uFEFF${source.replaceAll("\n", "\r\n")}` }));
  expect(found.map(({ code, at, message }) => [code, at, message.replace(/.*XCom: /, "")])).toEqual([
    ["TF4002", "rows", "`result.rows[].save` is a function."],
    ["TF4002", "client", '`result["the client"]` is an instance of Client.'],
    ["TF4002", "stream", "`result` is a stream (ReadStream)."],
    ["TF4002", "pending", "`result.values()` is an instance of Promise."],
    ["TF4002", "[number, Error]", "`result[1]` is an instance of Error."],
  ]);
});

test("a parameter must take undefined exactly where a trigger rule may leave it so", async () => {
  const found = await diagnosed(
    createProject({
      "dags/a.ts": `${IMPORTS}
        @dag() export class A {
          @task() one() { return { n: 1, size: "s" as "s" | "l" }; }
          @task() double(n: number) { return n * 2; }
          @task.setup() open() { return "db"; }
          @task({ triggerRule: "all_done" }) plain(strict: number, constant: number) {}
          @task({ triggerRule: "all_done" }) lenient(a: number | undefined, b = 1, c?: number, d?: unknown) {}
          @task({ triggerRule: "none_failed" }) nested(input: { x: number; y?: number }) {}
          @task({ triggerRule: "all_done" }) items(all: number[], holes: (number | undefined)[], count: number) {}
          @task({ triggerRule: "all_done" }) each(item: number) {}
          @task({ triggerRule: "all_done" }) pairs(zipped: [number, number][]) {}
          @task({ triggerRule: "one_success" }) sole(only: number) {}
          @task({ triggerRule: "one_success" }) either(first: number, second?: number) {}
          @task({ triggerRule: "none_failed" }) chosen(arm: number) {}
          @task.teardown() close(setup: string, work: number) {}
          flow(this: Flow<A>) {
            const { n, size } = this.one();
            const many = this.double.expand([1, 2]);
            this.plain(n, 1);
            this.lenient(n, n, n, n);
            this.nested({ x: n, y: n });
            this.items(many, many, many.length);
            this.each.expand(many);
            this.pairs(zip([1], many));
            this.sole(n);
            this.either(n, this.double(1));
            this.chosen(match(size, { s: () => this.double(1), l: () => this.double(2) }));
            this.close(this.open(), n);
          }
        }`,
    }),
  );
  expect(found.map(({ code, message }) => `${code} ${/`(.*)`/.exec(message)?.[1]}`)).toEqual(
    ["strict", "input.x", "all[]", "item", "zipped[][1]", "first", "work"].map((input) => `TF4003 ${input}`),
  );
  expect(found[0]).toMatchObject({ at: "strict: number", fix: expect.stringContaining("number | undefined") });
});

test("wrong expand arguments, and a reference in a condition, each get one readable line", async () => {
  const found = await diagnosed(
    createProject({
      "dags/a.ts": `${IMPORTS}
        @dag() export class A {
          @task() list() { return ["a"]; }
          @task() caption({ file, user }: { file: string; user: string }) {}
          @task() two(a: string, b: string) {}
          @task() half(n: number) { return n / 2; }
          @taskGroup() both(this: Flow<A>, n: XComArg<number>) { return this.half(n); }
          flow(this: Flow<A>) {
            const files = this.list();
            this.caption.expand({ file: files });
            this.caption.partial({ user: "kk" }).expand({ fil: files });
            this.caption.partial({ user: 1 }).expand({ file: files });
            this.caption.override({ retries: 1 }).partial({ user: "kk" }).expand({ file: this.half(1) });
            this.two.expand(files);
            this.both.expand(files);
          }
        }`,
      "dags/b.ts": dagFile("b").replace("return this.work();", "if (this.work() > 1) this.work();"),
    }),
  );
  expect(found.map(({ message }) => message)).toEqual([
    'caption.expand leaves out "user", which caption needs.',
    'caption.expand gives "fil", which caption does not take.',
    "caption.partial gives each instance { user: number }, but caption takes { file: string; user: string }.",
    'caption.expand needs a list for "file", not number.',
    "two takes 2 arguments, and a mapped task is given one.",
    "both.expand gives each instance string, but both takes number.",
    expect.stringContaining("is a reference"),
  ]);
});

test("the generated types give each DAG's id, params and result, without its sources", async () => {
  const project = createProject({
    "dags/a.ts": `${IMPORTS}
      import { z } from "zod";
      interface Row { at: Date; tags?: string[] }
      const params = z.object({ user: z.string(), mode: z.enum(["a", "b"]).default("a"), limits: z.record(z.string(), z.int()).nullable() });
      @dag({ id: "daily.report", params }) export class A {
        @task() rows(): Row[] { return []; }
        @task() ok(): boolean { return true; }
        @taskGroup() both(this: Flow<A>) { return { rows: this.rows(), ok: this.ok() }; }
        flow(this: Flow<A>) { return this.both(); }
      }
      @dag({ id: "inherited" }) export class B extends A {}
      const make = (id: string) => { return @dag({ id }) class { @task() n() { return 1; } flow(this: Flow<{ n(): number }>) { return this.n(); } }; };
      export const made = [make("made")];`,
    "use.ts": `import type { DagRegistry } from "taskflow-ts/client";
      import type { DagId, DagParams, DagResult } from "./${OUT}/types.js";
      const params: DagParams<"daily.report"> = { user: "kk", limits: null };
      const at: Date | undefined = (null! as DagResult<"inherited">).rows[0]?.at;
      const made: number = null! as DagRegistry["made"]["result"];
      // @ts-expect-error
      const id: DagId = "other";
      // @ts-expect-error
      const wrong: DagParams<"daily.report"> = { limits: null };`,
  });
  await built(project);
  expect(read(project, `${OUT}/types.d.ts`)).toContain(`  "daily.report": {
    params: { user: string; mode?: "a" | "b"; limits: Record<string, number> | null };
    result: { rows: { at: Date; tags?: undefined | string[] }[]; ok: boolean };
  };`);
  rmSync(path.join(project.root, "dags"), { recursive: true });
  const tsc = path.join(installationRoot, "node_modules/typescript/bin/tsc");
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "use.ts"];
  expect((await execa(process.execPath, [tsc, ...flags], { cwd: project.root, reject: false })).stdout).toBe("");
});
