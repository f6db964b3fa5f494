import { expect, test } from "vitest";
import { createProject } from "../support/project.js";
import { OUT, read } from "./support.js";

const packageOf = (name: string, json: object) => ({
  [`node_modules/${name}/package.json`]: JSON.stringify({ name, version: "1.0.0", ...json }),
  [`node_modules/${name}/index.js`]: `(globalThis.loaded ??= []).push("${name}"); exports.Client = class Client {};`,
  [`node_modules/${name}/index.d.ts`]: "export class Client {}",
});

const dagFile = (id: string, options = "") => `import { dag, task, type Flow, type Params } from "taskflow-ts";
import { z } from "zod";
import { Client } from "quiet";
import { Client as Other } from "loud";
import * as whole from "whole";
const Input = z.object({ n: z.number().default(7) });
const loaded = (): string => [...Reflect.get(globalThis, "loaded")].sort().join();
@dag({ id: "${id}", params: Input })
export class Pipeline {
  @task(${options})
  work(n: number) {
    return [n, loaded(), new Client().constructor.name, Other.name, Object.keys(whole).includes("Client"), loaded()];
  }
  flow(this: Flow<Pipeline>, { n }: Params<typeof Input>) { return this.work(n); }
}`;

test("a package without side effects loads on first use, unless that would count against a task", async () => {
  const project = createProject({
    ...packageOf("quiet", { sideEffects: false }),
    ...packageOf("whole", { sideEffects: false }),
    ...packageOf("loud", {}),
    "dags/plain.ts": dagFile("plain"),
    "dags/hurried.ts": dagFile("hurried", '{ timeout: "30s" }'),
  });
  const all = "loud,quiet,whole";
  const resultOf = async (id: string) => (await project.json("run", id)).result;
  expect(await resultOf("plain")).toEqual([7, "loud,whole", "Client", "Client", true, all]);
  expect((await resultOf("hurried"))[1]).toBe(all);
  project.write({ "dags/cached.ts": dagFile("cached", '{ cache: "1h" }') });
  expect((await resultOf("cached"))[1]).toBe(all);
  const { tasks } = JSON.parse(read(project, `${OUT}/manifest.json`)).dags.find(
    ({ id }: { id: string }) => id === "cached",
  );
  expect(tasks[0].fingerprint.packages).toEqual(["loud", "quiet", "whole"]);
});

test("a package that loads on first use sees the process as its import did, and no task can catch its failure", async () => {
  const project = createProject({
    ...packageOf("reader", { sideEffects: false }),
    "node_modules/reader/index.js": `exports.seen = [process.env.TENANT, process.cwd(), fetch.name];
      process.env.READER = "set";`,
    "node_modules/reader/index.d.ts": "export const seen: string[];",
    ...packageOf("broken", { sideEffects: false }),
    "node_modules/broken/index.js": 'require("./absent.js");',
    "dags/late.ts": `import { dag, task, type Flow } from "taskflow-ts";
import { Client } from "broken";
import { seen } from "reader";
const now = () => [process.env.TENANT, process.cwd(), fetch.name];
@dag({ id: "late" })
export class Late {
  @task() change() {
    const [before, original] = [now().join(), fetch];
    process.env.TENANT = "north";
    process.chdir("dags");
    globalThis.fetch = function mock() { return original(""); };
    const changed = now().join();
    const result = [seen.join() === before, now().join() === changed];
    globalThis.fetch = original;
    return result;
  }
  @task() next(earlier: boolean[]) {
    return [...earlier, seen.join() === now().join(), process.env.READER];
  }
  @task({ allowFailure: true }) exists(_after: unknown) {
    try { return Boolean(new Client()); } catch { return false; }
  }
  flow(this: Flow<Late>) {
    const result = this.next(this.change());
    this.exists(result);
    return result;
  }
}`,
  });
  const { result, tasks } = await project.json("run", "late");
  expect(result).toEqual([true, true, true, "set"]);
  expect(tasks).toContainEqual(expect.objectContaining({ id: "exists", state: "failed" }));
});
