import { writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { createExtractor } from "./extractor.js";
import { expectNative, extract, IMPORTS, mistake, pipeline, taskIds } from "./test-support.js";

const OVER_TABLES = "for (const table of TABLES) this.a.override({ id: table })();";
const withTables = (top: string) => pipeline(OVER_TABLES, { top });

describe("imports", () => {
  it("follows barrels, renames, defaults and namespaces", () =>
    expectNative({
      "lib/one.ts": "export const one = 'one'; export default 'two'; export let three = 'x'; three = 'three';",
      "lib/four.ts": "const four = 'four'; export { four as vier }; export default function () { return 'five'; }",
      "lib/index.ts":
        "export * from './one.js'; export { default as two } from './one'; export * as more from './four.ts';",
      "dags/main.ts": withTables(
        "import { one, two as zwei, more } from '../lib'; import * as lib from '../lib/index.js'; const TABLES = [one, zwei, lib.three, more.vier, more.default()];",
      ),
    }));

  it("follows the paths of a tsconfig that extends another", () =>
    expectNative({
      "base.json": '{ // shared\n "compilerOptions": { "paths": { "@config/*": ["./config/*"] } } }',
      "tsconfig.json": '{ "extends": "./base.json" }',
      "config/tables.ts": "export const TABLES = ['x', 'y'] as const;",
      "dags/main.ts": withTables("import { TABLES } from '@config/tables';"),
    }));

  it("reads JSON, also with a byte order mark", () =>
    expectNative({
      "tables.json": '\uFEFF{ "tables": ["x", "y"] }',
      "dags/main.ts": withTables(
        "import config from '../tables.json' with { type: 'json' }; const TABLES = config.tables;",
      ),
    }));

  it("reads CommonJS", () =>
    expectNative({
      "package.json": "{}",
      "one.js": "exports.one = 'one'; module.exports.two = require('./two.json')[0];",
      "two.json": '["two"]',
      "three.ts": "export = { three: 'three' };",
      "dags/main.ts": withTables(
        "import { one, two } from '../one'; import other = require('../three'); const TABLES = [one, two, other.three];",
      ),
    }));

  it("reads a .cjs file, and CommonJS that has imports", () =>
    expectNative({
      "package.json": "{}",
      "one.cjs": "module.exports = { one: require('./data')[0] };",
      "data.json": '["one"]',
      "data/index.js": "module.exports = ['index'];",
      "two.ts": "import { one } from './one.cjs'; exports.two = `${one}two`;",
      "dags/main.ts": withTables("import * as all from '../one.cjs'; const TABLES = [all.one, require('../two').two];"),
    }));

  it("gives the namespace of a JSON file a `default`", () =>
    expectNative({
      "list.json": '["x"]',
      "stages.json": '{ "prod": "y", "default": "z" }',
      "dags/main.ts": withTables(
        `import * as list from '../list.json'; import * as stages from '../stages.json';
         const TABLES = [...list.default, stages.prod, stages.default.default, ...Object.keys(stages)];`,
      ),
    }));

  it("takes Node's conditions for `import` and `require`", () =>
    expectNative({
      "package.json": JSON.stringify({
        imports: { "#name": { require: "./required.ts", node: "./node.ts", default: "./other.ts" } },
      }),
      ...Object.fromEntries(["required", "node", "other"].map((name) => [`${name}.ts`, `export default '${name}';`])),
      "dags/main.ts": withTables("import name from '#name'; const TABLES = [name, require('#name').default];"),
    }));

  it.for([
    ["index.js", "import { unused } from './add.js';", {}],
    ["index.ts", "import { type Unused } from './add.js';", { verbatimModuleSyntax: true }],
  ] as const)("runs an import that %s does not use, where the bundle does", async ([name, text, compilerOptions]) => {
    const found = await mistake({
      "tsconfig.json": JSON.stringify({ compilerOptions }),
      "lib/tables.ts": "export const TABLES = ['x'];",
      "lib/add.ts": "import { TABLES } from './tables.js'; TABLES.push('y'); export const unused = 1;",
      [`lib/${name}`]: `${text} export { TABLES } from './tables.js';`,
      "dags/main.ts": withTables("import { TABLES } from '../lib';"),
    });
    expect(found.code).toBe("TF2008");
  });

  it("takes the SDK under any name", () =>
    expectNative({
      "lib/sdk.ts": "export * from 'taskflow-ts'; export { task as step } from 'taskflow-ts';",
      "dags/main.ts": `import * as tf from "taskflow-ts"; import { step, chain as then } from "../lib/sdk.js";
        const retried = tf.task({ retries: 2 });
        @tf.dag() export default class Main { @step() a() {} @retried b() {} flow(this: tf.Flow<Main>) { then(this.a(), this.b()); } }`,
    }));

  it("does not take another function named task for the SDK's", async () => {
    const { code } = await mistake(`import { dag } from "taskflow-ts"; const task = () => () => {};
      @dag() export class Main { @task() a() {} flow(this: any) { this.a(); } }`);
    expect(code).toBe("TF3001");
  });

  it("runs a cycle in JavaScript's order, without the imports that are only types", () =>
    expectNative({
      "lib/a.ts":
        "import { Shape } from './shape.js'; import { late } from './b.js'; export function early() { return 'x'; } export const TABLES: Shape = [late];",
      "lib/b.ts": "import { early } from './a.js'; export const late = early();",
      "lib/shape.ts": "import { TABLES } from './a.js'; export type Shape = string[]; export const first = TABLES[0];",
      "dags/main.ts": withTables("import { TABLES } from '../lib/a.js';"),
    }));

  it("reads a package that a barrel exports all of", () =>
    expectNative({
      "node_modules/ids/package.json": '{ "name": "ids", "type": "module" }',
      "node_modules/ids/index.js": "export const list = () => ['x'];",
      "lib.ts": "export * from 'ids';",
      "dags/main.ts": withTables("import * as lib from '../lib.js'; const TABLES = lib.list();"),
    }));

  it("has the pure part of node:path", () =>
    expectNative(withTables("import path from 'node:path'; const TABLES = [path.basename('in/x.csv', '.csv')];")));
});

describe("Node's modules", () => {
  const top = `import assert, { strict } from "node:assert"; import { deepEqual } from "node:assert/strict";
    import { createHash } from "node:crypto"; const TABLES = ["x"];`;

  it("hash", () =>
    expectNative(
      pipeline(
        "this.a(createHash('sha1').update('a').update('b').digest('hex'), createHash('md5').update('a').digest().readUInt32BE(0))",
        { top },
      ),
    ));

  it("assert, and leave what they check known", () =>
    expectNative(
      pipeline(
        "const made = new Map([['a', this.a()]]); assert(made.get('a')); try { strict.equal(1, '1'); } catch (error: any) { this.b(error.code, TABLES); }",
        { top: `${top} assert(TABLES); assert.ok(process.env.PATH, "no PATH"); deepEqual(TABLES, ["x"]);` },
      ),
    ));

  it.for([
    ["assert(TABLES.length > 1, 'too few tables');", "This throws at build time: too few tables"],
    ["assert(TABLES.length > 1);", "`assert(TABLES.length > 1)` fails."],
  ])("fail the build at %s", async ([code, message]) => {
    expect(await mistake(pipeline(code!, { top }))).toMatchObject({ code: "TF2012", message });
  });

  it.for([
    "const url = new URL('https://h.example'); url.searchParams.set('k', process.env.K!); const value = url.href;",
    "const url = new URL('https://h.example'), query = url.searchParams; if (process.env.K) url.search = 'k'; const value = `${query}`;",
    "const url = new URL('https://h.example'); url.pathname = process.env.K!; const value = url.href;",
    "const hash = createHash('sha1'); hash.update(process.env.K!); const value = hash.digest('hex');",
  ])("know nothing after %s", async (code) => {
    expect(await mistake(pipeline("this.a(value)", { top: top + code }))).toMatchObject({ code: "TF2002" });
  });
});

describe("the top level", () => {
  it("may open connections and read the environment, and none of it runs", async () => {
    const top = `import { writeFileSync } from "node:fs"; import pg from "pg"; import "dotenv/config";
      import { SlackNotifier } from "taskflow-ts/operators";
      const TABLES = ["x"];
      const settings = { url: process.env.URL ?? "none", retries: 2 };
      if (!process.env.URL) throw new Error("URL is not set");
      export const pool = new pg.Pool({ connectionString: settings.url });
      await pool.connect();
      process.on("exit", () => pool.end());
      try { writeFileSync("/nowhere/ran", TABLES.join()); } catch { process.exit(1); }
      class Pager extends Notifier { constructor(private url: string) { super(); } notify() {} }`;
    const options =
      "{ defaults: { retries: settings.retries, onRetry: [new Pager(settings.url)] }, onFailure: new SlackNotifier({ url: process.env.HOOK }) }";
    const { shown, dags } = await extract(pipeline(OVER_TABLES, { top, options }));
    expect(shown).toEqual([]);
    expect(dags[0]!.manifest).toMatchObject({
      callbacks: ["onFailure"],
      tasks: [{ id: "x", options: { retries: 2 }, callbacks: { onRetry: "dag" } }],
    });
  });

  it("may compute more than the budget allows, if wiring does not need it", async () => {
    expect(await taskIds(withTables("const TABLES = ['x']; const sieve = new Array(1e8).fill(true);"))).toEqual(["x"]);
  });
});

describe("classes", () => {
  const library = `${IMPORTS}
    export class Warehouse {
      schema = "public";
      @task({ retries: 1 }) vacuum(table: string) {}
      @taskGroup() all(this: Flow<Warehouse>, tables: string[]) { return tables.map((table) => this.vacuum(this.schema + table)); }
    }`;
  const user = (from: string) =>
    pipeline("chain(this.a(), use(Warehouse).all(['x', 'y']))", { top: `import { Warehouse } from "${from}";` });

  it("uses a task library of the project", async () => {
    const files = { "lib/warehouse.ts": library, "dags/main.ts": user("../lib/warehouse.js") };
    await expectNative(files);
    expect((await extract(files)).dags[0]!.manifest.classes).toEqual([
      { module: "dags/main.ts", path: ["Main"] },
      { module: "lib/warehouse.ts", path: ["Warehouse"] },
    ]);
  });

  it("uses an installed task library, which offers its source under the taskflow condition", async () => {
    const files = {
      "node_modules/@acme/tasks/package.json": JSON.stringify({
        name: "@acme/tasks",
        type: "module",
        exports: { taskflow: "./src/index.ts", default: "./dist/index.js" },
      }),
      "node_modules/@acme/tasks/src/index.ts": "export * from './warehouse.js';",
      "node_modules/@acme/tasks/src/warehouse.ts": library,
      "dags/main.ts": user("@acme/tasks"),
    };
    await expectNative(files);
    expect([...(await extract(files)).modules.keys()]).toContain("node_modules/@acme/tasks/src/warehouse.ts");
  });

  it("says how to publish a library that has only built code", async () => {
    const shown = await mistake({
      "node_modules/tasks/package.json": '{ "name": "tasks", "main": "index.js" }',
      "node_modules/tasks/index.js": "exports.Warehouse = class {};",
      "dags/main.ts": user("tasks"),
    });
    expect(shown).toMatchObject({
      code: "TF2007",
      at: "Warehouse",
      fix: expect.stringContaining('"taskflow" condition'),
    });
  });

  it("inherits tasks and wiring", () =>
    expectNative(`${IMPORTS}
      abstract class Base { abstract table: string; @task() load(table: string) {} @task() check() {} flow(this: Flow<Base>) { return this.load(this.table); } }
      @dag() export class Orders extends Base { table = "orders"; @task({ retries: 3 }) override check() {}
        override flow(this: Flow<Orders>) { chain(super.flow(), this.check()); } }`));

  it("runs a helper method that declares its this", () =>
    expectNative(
      pipeline("chain(this.both(), this.c())", { members: "both(this: Flow<Main>) { this.b(this.a()); }" }),
    ));

  it("reads public fields and getters, beside fields that cannot be known", async () => {
    const members = `client = new Client(process.env.URL); started = Date.now(); prefix = "t"; tables: string[]; debug = false;
      constructor() { this.tables = ["x", "y"]; if (process.env.DEBUG) this.debug = true; this.client.connect(); }
      get ids() { return this.tables.map((table) => this.prefix + table); }`;
    const flow = "for (const id of this.ids) this.a.override({ id })();";
    const partly = "get config() { return { ids: ['x'], url: process.env.URL }; }";
    expect(await taskIds(pipeline(flow.replace("this.ids", "this.config.ids"), { members: partly }))).toEqual(["x"]);
    expect(await taskIds(pipeline(flow, { top: "import { Client } from 'pg';", members }))).toEqual(["tx", "ty"]);
    expect(
      await mistake(pipeline("if (this.debug) this.a();", { top: "import { Client } from 'pg';", members })),
    ).toMatchObject({ code: "TF2002", at: "this.debug" });
  });

  it.for([false, true])("applies the project's own decorators, with experimentalDecorators %s", async (legacy) => {
    const logged = legacy
      ? "(_: any, __: any, descriptor: any) => { const inner = descriptor.value; descriptor.value = function (...args: any[]) { return inner.apply(this, args); }; }"
      : "(inner: any) => function (this: any, ...args: any[]) { return inner.apply(this, args); }";
    const files = {
      "tsconfig.json": JSON.stringify({ compilerOptions: { experimentalDecorators: legacy } }),
      "dags/main.ts": pipeline("this.d(this.a())", {
        top: `const logged = ${logged};`,
        members: "@task({ retries: 1 }) @logged d() {}",
      }),
    };
    await expectNative(files);
    expect((await extract(files)).dags[0]!.tasks.get("d")!.method!.name.getText()).toBe("d");
  });

  it.for([false, true])("applies decorators in the language's order, with experimentalDecorators %s", (legacy) =>
    expectNative({
      "tsconfig.json": JSON.stringify({ compilerOptions: { experimentalDecorators: legacy } }),
      "dags/main.ts": withTables(
        `const TABLES: string[] = [];
         const log = (name: string) => (_: any, context: any, index: any) => {
           TABLES.push(typeof index === "number" ? name + index : name);
           context?.addInitializer?.(() => TABLES.push(name + "_ready"));
         };
         class Model {
           @log("static_field") static s = TABLES.push("s");
           @log("field") f = TABLES.push("f");
           @log("method") m() {}
           @log("static_method") static n() {}
           ${legacy ? 'constructor(@log("made") a?: 1) {} o(a: 1, @log("parameter") b: 1) {}' : ""}
         }
         new Model();`,
      ),
    }),
  );

  it("lets a legacy decorator read the class's static fields", () =>
    expectNative({
      "tsconfig.json": '{ "compilerOptions": { "experimentalDecorators": true } }',
      "dags/main.ts": pipeline("this.d()", {
        options: "{ id: Main.ID }",
        members: "static ID = 'x'; @task({ pool: Main.ID }) d() {}",
      }),
    }));

  it("lets a package's decorator wrap a task only below @task", async () => {
    const top = "import { traced } from 'tracing';";
    expect(await taskIds(pipeline("this.d()", { top, members: "@task() @traced() d() {}" }))).toEqual(["d"]);
    const shown = await mistake(pipeline("this.d()", { top, members: "@traced() @task() d() {}" }));
    expect(shown).toMatchObject({ at: "@traced()", fix: expect.stringContaining("above") });
  });
});

describe("factories", () => {
  const factory = `${IMPORTS}
    import sources from "../sources.json";
    function make({ id, tables }: any) {
      @dag({ id }) class Sync { @task() copy(table: string) {} flow(this: Flow<Sync>) { chain(...tables.map((table: string) => this.copy(table))); } }
      return Sync;
    }`;
  const sources = JSON.stringify(Array.from({ length: 50 }, (_, n) => ({ id: `sync_${n}`, tables: ["x", `t${n}`] })));

  it.for([
    "export default sources.map(make);",
    "export const dags: any[] = []; for (const source of sources) dags.push(make(source));",
    "export const dags: any[] = []; function add(source: any) { dags.push(make(source)); } sources.forEach(add);",
  ])("makes fifty DAGs of one JSON file: %s", async (exported) => {
    const files = { "sources.json": sources, "dags/main.ts": factory + exported };
    await expectNative(files);
    expect((await extract(files)).dags[49]!.manifest.classes[0]!.path[1]).toBe("49");
  });

  it("reaches a class that is not exported through its top-level binding", async () => {
    const top = "const libraries = { one: class { @task() x() {} } };";
    const { dags, modules } = await extract(pipeline("use(libraries.one).x()", { top }));
    expect(dags[0]!.manifest.classes[1]).toEqual({ module: "dags/main.ts", path: ["taskflow$libraries", "one"] });
    expect(modules.get("dags/main.ts")!.expose).toEqual([{ local: "libraries", exported: "taskflow$libraries" }]);
  });
});

describe("an extractor", () => {
  it("gives the same manifest for a file with a byte order mark and CRLF", async () => {
    const source = pipeline("this.a(`one\ntwo`)");
    const [plain, saved] = [await extract(source), await extract(`\uFEFF${source.replaceAll("\n", "\r\n")}`)];
    expect(saved.dags[0]!.manifest).toEqual(plain.dags[0]!.manifest);
  });

  it("gives positions and syntax", async () => {
    const [dag] = (await extract(pipeline("this.b.expand(this.a()); empty('done');"))).dags;
    expect(dag!.manifest.source).toMatchObject({ file: "dags/main.ts", line: 3, column: 1 });
    expect(dag!.manifest.tasks[0]!.source).toEqual({ file: "dags/main.ts", line: 5, column: 3, endLine: 5 });
    expect(dag!.decorator.getText()).toBe("@dag()");
    expect([...dag!.tasks.values()].map(({ method, call }) => [method?.name.getText(), call.getText()])).toEqual([
      ["a", "this.a()"],
      ["b", "this.b.expand(this.a())"],
      [undefined, "empty('done')"],
    ]);
  });

  it("parses again only what changed, and lists what it read", async () => {
    const { root } = await extract({
      "tsconfig.json": "{}",
      "tables.ts": "export const TABLES = ['x'];",
      "dags/main.ts": withTables("import { TABLES } from '../tables.js';"),
    });
    const extractor = createExtractor({ root });
    const files = [path.join(root, "dags/main.ts")];
    const before = await extractor.extract(files);
    writeFileSync(path.join(root, "tables.ts"), "export const TABLES = ['y'];");
    const after = await extractor.extract(files);
    expect(after.dags[0]!.manifest.tasks[0]!.id).toBe("y");
    expect(after.dags[0]!.declaration === before.dags[0]!.declaration).toBe(true);
    expect(after.files.map((file) => path.basename(file)).sort()).toEqual(["main.ts", "tables.ts", "tsconfig.json"]);
  });
});
