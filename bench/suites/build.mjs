// The compiler: whole processes, type check included, with no earlier build to draw on.
import { timed } from "../harness/commands.mjs";
import { growthTable } from "../harness/growth.mjs";
import { remove } from "../harness/scratch.mjs";

const IMPORTS = 'import { chain, dag, task, type Flow } from "taskflow-ts";';
const lines = (n, line) => Array.from({ length: n }, (_, i) => line(i)).join("\n");

const pipeline = (name, tasks, step = 1) => `${IMPORTS}
@dag({ schedule: "0 6 * * *", defaults: { retries: 2 } })
export class ${name} {
${lines(tasks, (i) => `  @task() step${i}(row: { total: number }) { return { total: row.total + ${step} }; }`)}
  flow(this: Flow<${name}>) {
    const row0 = { total: 0 };
${lines(tasks, (i) => `    const row${i + 1} = this.step${i}(row${i});`)}
    return row${tasks};
  }
}`;

const wired = (body) => `${IMPORTS}
@dag()
export class Wired {
  @task() add(x: number) { return x + 1; }
  flow(this: Flow<Wired>) { ${body} }
}`;

/** As teams write them: 20 tasks with params, options, mapping and a group, on a helper that all files share. */
const realistic = (name, step = 1) => `import { z } from "zod";
import { chain, context, dag, task, taskGroup, type Flow, type Params, type XComArg } from "taskflow-ts";
import { DEFAULTS, fetchRows, type Row } from "../lib/shared.js";

const Input = z.object({
  source${name}: z.string().min(1).default("orders"),
  limit: z.number().int().positive().default(100),
  mode: z.enum(["full", "delta"]).default("delta"),
});

@dag({ schedule: "0 6 * * *", params: Input, tags: ["${name}"], defaults: DEFAULTS })
export class ${name} {
  @task() async list(source: string, limit: number) { return fetchRows(source, limit); }
  @task({ retries: 3 }) async clean(row: Row): Promise<Row> { return { ...row, total: row.total + ${step} }; }
  @task({ timeout: "5m" }) async enrich(row: Row) { return { ...row, day: context().logicalDate }; }
  @task() sum(rows: Row[]) { return { total: rows.reduce((sum, row) => sum + row.total, 0) }; }
${lines(15, (i) => `  @task() async step${i}(report: { total: number }) { return { total: report.total + ${i} }; }`)}
  @task({ triggerRule: "all_done" }) notify(mode: string) { console.log(mode); }

  @taskGroup() prepare(this: Flow<${name}>, row: XComArg<Row>) { return this.enrich(this.clean(row)); }

  flow(this: Flow<${name}>, params: Params<typeof Input>) {
    const rows = this.prepare.expand(this.list(params.source${name}, params.limit));
    const report0 = this.sum(rows);
${lines(15, (i) => `    const report${i + 1} = this.step${i}(report${i});`)}
    chain(report15, this.notify(params.mode));
    return report15;
  }
}`;

const SHARED = `export interface Row { id: string; total: number }
export const DEFAULTS = { retries: 2, retryDelay: "30s" } as const;
export async function fetchRows(source: string, limit: number): Promise<Row[]> {
  return Array.from({ length: limit }, (_, i) => ({ id: source + i, total: i }));
}`;

const plain = (name, step) => pipeline(name, 20, step);
const filesOf = (source) => (n) => ({
  "lib/shared.ts": SHARED,
  ...Object.fromEntries(Array.from({ length: n }, (_, i) => [`dags/p${i}.ts`, source(`P${i}`)])),
});
const files = filesOf(plain);
const oneFile = (text) => ({ "dags/one.ts": text });
const loop = (n) => oneFile(wired(`let x = this.add(0); for (let i = 1; i < ${n}; i++) x = this.add(x);`));
const layers = (edges) =>
  oneFile(
    wired(
      `chain(...Array.from({ length: ${edges / 100 + 1} }, () => [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map((x) => this.add(x))));`,
    ),
  );

export async function run(bench) {
  const cold = (sources) => async (n) => {
    const project = bench.product.project("build", sources(n));
    return timed(project.build).finally(() => remove(project.cwd));
  };

  const rebuild =
    (source, nameOf = () => "p0") =>
    async (n) => {
      const project = bench.product.project("watch", filesOf(source)(n));
      const watcher = project.taskflow(["build", "--watch"]);
      await watcher.prints(/Built /);
      const edit = (step) => {
        project.write({ [`dags/${nameOf(step)}.ts`]: source(nameOf(step).toUpperCase(), step) });
        return watcher.prints(/Built /);
      };
      // After the first build the watcher still prepares for edits, and a person would not be that quick.
      await edit(2);
      await new Promise((resolve) => setTimeout(resolve, 500));
      return timed(() => edit(3)).finally(() => watcher.stop());
    };

  async function unchanged(n) {
    const project = bench.product.project("unchanged", files(n));
    await project.taskflow(["run", "P0"]).ended();
    return timed(() => project.taskflow(["run", "P0"]).ended()).finally(() => remove(project.cwd));
  }

  return growthTable(bench, "Build", [
    ["Files of 20 tasks: #", 1, cold(files)],
    ["Files of 20 tasks: #", 100, cold(files)],
    ["Files with params, mapping and a helper: #", 100, cold(filesOf(realistic))],
    ["One DAG of # methods", 100, cold((n) => oneFile(pipeline("Long", n)))],
    ["A loop that chains # tasks", 1000, cold(loop)],
    ["Layers with # edges", 10_000, cold(layers)],
    ["Watch: an edit among # files", 10, rebuild(plain)],
    ["Watch: an edit among # files with params", 10, rebuild(realistic)],
    ["Watch: a new file among # files with params", 10, rebuild(realistic, (step) => `q${step}`)],
    ["`run` with # unchanged files", 10, unchanged],
  ]);
}
