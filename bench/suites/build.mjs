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

const files = (n) => Object.fromEntries(Array.from({ length: n }, (_, i) => [`dags/p${i}.ts`, pipeline(`P${i}`, 20)]));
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

  async function rebuild(n) {
    const project = bench.product.project("watch", files(n));
    const watcher = project.taskflow(["build", "--watch"]);
    await watcher.prints(/Built /);
    const edit = (step) => {
      project.write({ "dags/p0.ts": pipeline("P0", 20, step) });
      return watcher.prints(/Built /);
    };
    // After the first build the watcher still prepares for edits, and a person would not be that quick.
    await edit(2);
    await new Promise((resolve) => setTimeout(resolve, 500));
    return timed(() => edit(3)).finally(() => watcher.stop());
  }

  async function unchanged(n) {
    const project = bench.product.project("unchanged", files(n));
    await project.taskflow(["run", "P0"]).ended();
    return timed(() => project.taskflow(["run", "P0"]).ended()).finally(() => remove(project.cwd));
  }

  return growthTable(bench, "Build", [
    ["Files of 20 tasks: #", 1, cold(files)],
    ["Files of 20 tasks: #", 100, cold(files)],
    ["One DAG of # methods", 100, cold((n) => oneFile(pipeline("Long", n)))],
    ["A loop that chains # tasks", 1000, cold(loop)],
    ["Layers with # edges", 10_000, cold(layers)],
    ["Watch: an edit among # files", 10, rebuild],
    ["`run` with # unchanged files", 10, unchanged],
  ]);
}
