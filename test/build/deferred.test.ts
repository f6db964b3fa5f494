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
