import { expect, it } from "vitest";
import { createProject } from "./support/project.js";

it("runs tasks of an installed library, of a class that is not exported, and of a factory's DAG", async () => {
  const project = createProject({
    "node_modules/@acme/tasks/package.json": JSON.stringify({
      name: "@acme/tasks",
      version: "1.0.0",
      type: "module",
      exports: { ".": { taskflow: "./src/index.ts", types: "./dist/index.d.ts", default: "./dist/index.js" } },
    }),
    "node_modules/@acme/tasks/src/index.ts": 'export * from "./text.js";',
    "node_modules/@acme/tasks/src/text.ts": `import { task } from "taskflow-ts";
      export class Text { @task() shout(text: string) { return text.toUpperCase(); } }`,
    "dags/greetings.ts": `import { dag, task, use, type Flow } from "taskflow-ts";
      import { Text } from "@acme/tasks";

      function suffixer(suffix: string) {
        class Suffixer { @task() add(text: string) { return text + suffix; } }
        return Suffixer;
      }
      const local = { Exclaim: suffixer("!") };

      export default ["hello", "goodbye"].map((word) => {
        @dag({ id: word })
        class Greeting {
          @task() say() { return word; }
          flow(this: Flow<Greeting>) { return use(local.Exclaim).add(use(Text).shout(this.say())); }
        }
        return Greeting;
      });`,
  });
  expect(await project.json("run", "goodbye")).toMatchObject({ state: "success", result: "GOODBYE!" });
});

it("lets a library start a thread with the flags of the task's process", async () => {
  const project = createProject({
    "dags/threads.ts": `import { once } from "node:events";
      import { Worker } from "node:worker_threads";
      import { dag, task, type Flow } from "taskflow-ts";

      @dag({ id: "threads" })
      export class Threads {
        @task() async inThread() {
          const code = 'require("node:worker_threads").parentPort.postMessage(6 * 7)';
          return (await once(new Worker(code, { eval: true, execArgv: process.execArgv }), "message"))[0] as number;
        }
        flow(this: Flow<Threads>) { return this.inThread(); }
      }`,
  });
  expect(await project.json("run", "threads")).toMatchObject({ state: "success", result: 42 });
});
