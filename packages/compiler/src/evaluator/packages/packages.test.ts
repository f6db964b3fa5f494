import { symlinkSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { installationRoot } from "../../../../../test/support/installation.js";
import { createProject } from "../../../../../test/support/project.js";
import { createExtractor } from "../extractor.js";
import { expectNative, extract, graphsOf, mistake, pipeline, runNatively, type Files } from "../test-support.js";

const TABLES = `const TABLES = [{ name: "orders", schema: "shop", size: 30 }, { name: "users", schema: "crm", size: 10 }];`;

describe("real packages", () => {
  const { root, write } = createProject();
  const names = "lodash lodash-es es-toolkit remeda date-fns @date-fns dayjs ms slugify dedent semver";
  for (const name of names.split(" "))
    symlinkSync(path.join(installationRoot, "node_modules", name), path.join(root, "node_modules", name));
  const build = (source: string) => {
    write({ "dags/main.ts": source });
    return createExtractor({ root }).extract([path.join(root, "dags/main.ts")]);
  };

  const lodash = `[_.chunk(TABLES, 1), _.sortBy(TABLES, "size"), _.groupBy(TABLES, "schema"), _.get(TABLES, "[0].name"),
    _.merge({}, ...TABLES), _.cloneDeep(TABLES), _.omit(TABLES[0], "size"), _.snakeCase("Café Ltd"), _.partial(Math.max, 1)(2)]`;
  it.for([
    ["import * as _ from 'lodash-es';", lodash],
    ["import _ from 'lodash';", lodash],
    ["import { chunk, cloneDeep } from 'es-toolkit';", "[chunk(TABLES, 1), cloneDeep(TABLES)]"],
    ["import * as R from 'remeda';", "R.pipe(TABLES, R.map((table) => table.schema), R.unique())"],
    [
      "import { addDays, format, parseISO } from 'date-fns'; import { utc } from '@date-fns/utc';",
      "format(addDays(parseISO('2030-01-31T00:00:00Z'), 1, { in: utc }), 'yyyy-MM-dd')",
    ],
    [
      "import dayjs from 'dayjs'; import utc from 'dayjs/plugin/utc.js'; dayjs.extend(utc);",
      "dayjs.utc('2030-01-31').add(1, 'day').format('YYYY-MM-DD')",
    ],
    [
      "import ms from 'ms'; import slugify from 'slugify'; import dedent from 'dedent'; import semver from 'semver';",
      "[ms('5m'), slugify('Café & Co', { lower: true }), dedent`  a\n   b`, semver.gt('1.10.0', '1.9.0')]",
    ],
  ])("give what they give in Node: %s", async ([imports, code]) => {
    const top = `${imports} ${TABLES} const early = ${code};`;
    const { dags, diagnostics, files } = await build(pipeline(`this.a(early, ${code}, TABLES)`, { top }));
    expect(diagnostics).toEqual([]);
    expect(graphsOf(dags.map(({ manifest }) => manifest))).toEqual(runNatively(root));
    // The bundler would take these for the project's own.
    expect(files.filter((file) => file.includes("node_modules"))).toEqual([]);
  });

  it("carry references, and run only the modules that are used", async () => {
    const top = `import { chunk, flatMap } from "lodash-es"; ${TABLES}`;
    const flow = "chain(...chunk(flatMap(TABLES, ({ name }) => this.a(name)), 1));";
    const { dags, packageFiles } = await build(pipeline(flow, { top }));
    expect(graphsOf(dags.map(({ manifest }) => manifest))).toEqual(runNatively(root));
    expect(packageFiles.map((file) => path.basename(file))).not.toContain("template.js");
  });

  it.for([
    ["_.shuffle(TABLES)", "TF2004"],
    ["addDays(new Date(0), 1)", "TF2006"],
    ["_.isNil(params.limit)", "TF2001"],
    ["_.filter(TABLES, () => params.all)", "TF2001"],
    ["_.range(Number(process.env.N))", "TF2002"],
    ["_.pull(TABLES, TABLES[0])", "TF2009"],
  ])("are refused at the project's own call: %s", async ([code, expected]) => {
    const top = `import * as _ from "lodash-es"; import { addDays } from "date-fns"; ${TABLES}`;
    const { diagnostics } = await build(pipeline(`this.a(${code})`, { top }));
    expect(diagnostics).toMatchObject([{ code: expected, span: { file: "dags/main.ts" } }]);
  });

  it("give a chain the methods that it has in Node, although a bundler would drop them", async () => {
    const top = `import { chain as start } from "lodash-es"; ${TABLES}`;
    const { dags } = await build(
      pipeline("this.a.override({ id: start(TABLES).map('name').join('_').value() })()", { top }),
    );
    expect(dags[0]!.manifest.tasks[0]!.id).toBe("orders_users");
  });

  it("memoize a function for wiring", async () => {
    const top = "import { memoize } from 'lodash-es'; const idOf = memoize((name: string) => `${name}1`);";
    const { dags } = await build(pipeline("this.a(idOf('x'), idOf('x'))", { top }));
    expect(graphsOf(dags.map(({ manifest }) => manifest))).toEqual(runNatively(root));
  });

  it("stay usable beside calls that the build skips", async () => {
    const top = `import * as _ from "lodash-es"; ${TABLES} const settings = _.pick(process.env, ["HOME"]), more = {};
      if (process.env.MORE) _.merge(more, settings); _.defaults(more, process.env);`;
    const members = "@task() d() { return _.sortBy(TABLES, 'size').map(() => _.uniqueId()); }";
    const { diagnostics } = await build(pipeline("this.a(_.merge({}, ..._.sortBy(TABLES, 'size')))", { top, members }));
    expect(diagnostics).toEqual([]);
  });
});

const installed = (name: string, code: string, manifest = {}): Files => ({
  [`node_modules/${name}/package.json`]: JSON.stringify({ name, ...manifest }),
  [`node_modules/${name}/index.js`]: code,
});

describe("a package", () => {
  it("is not read while only tasks and callbacks use it", async () => {
    const { shown, packageFiles } = await extract({
      ...installed("client", "exports.connect = () => ({});"),
      "dags/main.ts": pipeline("this.a()", {
        top: "import { connect } from 'client'; const client = connect();",
        options: "{ onFailure: client.alert }",
      }),
    });
    expect([shown, packageFiles]).toEqual([[], []]);
  });

  it("is read with those of its dependencies that the graph needs", async () => {
    const { shown, packageFiles } = await extract({
      ...installed("outer", "exports.ids = require('inner').ids; exports.client = require('heavy').connect();"),
      ...installed("inner", "exports.ids = require('./ids.json');"),
      ...installed("heavy", "exports.connect = () => ({});"),
      "node_modules/inner/ids.json": '["x"]',
      "dags/main.ts": pipeline("this.a(ids)", { top: "import { ids } from 'outer';" }),
    });
    expect(shown).toEqual([]);
    expect(packageFiles.filter((file) => file.includes("heavy"))).toEqual([]);
  });

  it.for([
    ["in a try", "let n; try { n = twice(1); } catch { n = 0; }", "n"],
    ["that is given the module's list", "const list = [1]; twice(list.length, list);", "list"],
  ])("is read for a call %s", ([, top, value]) =>
    expectNative({
      ...installed("math", "exports.twice = (n) => 2 * n;"),
      "dags/main.ts": pipeline(`this.a(${value})`, { top: `import { twice } from "math"; ${top}` }),
    }),
  );

  it("that shows built-ins to a dependency, as get-intrinsic does, leaves them usable", async () => {
    const { shown } = await extract({
      ...installed(
        "probing",
        `const { look, key } = require("looking"), table = { Math, Symbol };
        for (let n = 0; n < 100; n++) table[n] = { n };
        if (key) look(table[key]);
        exports.id = "x";`,
      ),
      ...installed("looking", "exports.look = (table) => Reflect.ownKeys(table);"),
      "dags/main.ts": pipeline("this.a(id, 'extra' in Math, 'extra' in Symbol)", {
        top: "import { id } from 'probing';",
      }),
    });
    expect(shown).toEqual([]);
  });

  it("runs in sloppy mode if it is CommonJS", async () => {
    const code = `exports.f = function (p) { arguments[0] = 2; Object.freeze({}).x = 1;
      return [p, typeof window, (function () { return typeof this; })()].join("_"); };`;
    const { dags } = await extract({
      ...installed("old", code),
      "dags/main.ts": pipeline("this.a.override({ id: f(1) })()", { top: "import { f } from 'old';" }),
    });
    expect(dags[0]!.manifest.tasks[0]!.id).toBe("2_undefined_object");
  });

  it.for(["module", "commonjs"])("gives the default export that a project of type %s gets", (type) =>
    expectNative({
      "package.json": JSON.stringify({ type }),
      ...installed("compiled", "exports.__esModule = true; exports.default = 'x';"),
      "dags/main.ts": pipeline("this.a(typeof value)", { top: "import value from 'compiled';" }),
    }),
  );

  it.for([
    ["throw new Error('no'); exports.n = 1;", "TF2007"],
    ["exports.n = ;", "TF2007"],
    ["exports.n = require('node:net').isIP('x');", "TF2007"],
    ["exports.n = process.env.N;", "TF2002"],
    ["exports.n = 1; while (true) exports.n++;", "TF2011"],
  ])("is unknown after %s", async ([code, expected]) => {
    const top = "import { n } from 'odd';";
    const files = { ...installed("odd", code!), "dags/main.ts": pipeline("this.a(n)", { top }) };
    expect(await mistake(files)).toMatchObject({ code: expected, at: "n" });
  });

  it("is read again once it has changed", async () => {
    const { root, write } = createProject({
      ...installed("ids", "exports.id = 'x';"),
      "dags/main.ts": pipeline("this.a.override({ id })()", { top: "import { id } from 'ids';" }),
    });
    const extractor = createExtractor({ root });
    const id = async () => (await extractor.extract([path.join(root, "dags/main.ts")])).dags[0]!.manifest.tasks[0]!.id;
    expect([await id(), await id()]).toEqual(["x", "x"]);
    write(installed("ids", "exports.id = 'y';"));
    expect(await id()).toBe("y");
  });
});

describe("state", () => {
  const counter = installed("counter", "let n = 0; exports.next = () => ++n; exports.start = (from) => { n = from; };");
  const dag = (id: string, top = "") =>
    pipeline("this.a.override({ id: `t${next()}` })()", {
      top: `import { next, start } from "counter"; ${top}`,
      options: `{ id: "${id}" }`,
    });
  const firstIds = async (files: Files) => {
    const { shown, dags } = await extract(files);
    expect(shown).toEqual([]);
    return dags.map(({ manifest }) => manifest.tasks[0]!.id);
  };

  it("of a package starts anew for each DAG", async () => {
    expect(await firstIds({ ...counter, "dags/a.ts": dag("a"), "dags/b.ts": dag("b") })).toEqual(["t1", "t1"]);
  });

  it("that a package makes on first use is the same for all", async () => {
    const lazy = installed("counter", "let n; exports.next = function () { if (!n) n = 7; return n; };");
    const files = { ...lazy, "dags/a.ts": dag("a", "next();"), "dags/b.ts": dag("b", "if (process.env.X) next();") };
    expect(await firstIds(files)).toEqual(["t7", "t7"]);
  });

  it("of a package is set up by a module that all its users import", async () => {
    const setup = { "setup.ts": "import { start } from 'counter'; start(5);" };
    const top = "import '../setup.js';";
    const files = { ...counter, ...setup, "dags/a.ts": dag("a", top), "dags/b.ts": dag("b", top) };
    expect(await firstIds(files)).toEqual(["t6", "t6"]);
  });

  it.for(["start(5);", "if (process.env.FROM) start(5);", "const n = process.env.SKIP ? next() : 0;"])(
    "of a package is unknown if one user runs %s",
    async (top) => {
      const { dags } = await extract({ ...counter, "dags/a.ts": dag("a"), "dags/b.ts": dag("b", top) });
      expect(dags).toEqual([]);
    },
  );

  it.for([
    "const cache = new Map(); const idOf = (name: string) => { if (!cache.has(name)) cache.set(name, name + '1'); return cache.get(name); };",
    "const cache: any = {}; const idOf = (name: string) => (cache[name] ??= name + '1');",
  ])("of a memo may be filled by wiring: %s", async (top) => {
    const flow = "this.a(['x', 'y', 'x'].map(idOf))";
    await expectNative(pipeline(flow, { top }));
    const members = "@task() d() { return Object.keys(cache); }";
    expect((await extract(pipeline(flow, { top, members }))).shown[0]).toMatchObject({ code: "TF2009" });
  });
});
