// One feature at a time, on every item of a mapped task.
import { setTimeout as sleep } from "node:timers/promises";
import { context, variable } from "taskflow-ts";
import { bash, http, python, sql, template } from "taskflow-ts/operators";
import { each } from "../each.js";

function failOnce(): void {
  if (context().attempt === 1) throw new Error("The first attempt fails.");
}

function spin(milliseconds: number): void {
  for (const end = performance.now() + milliseconds; performance.now() < end;);
}

const QUERY = "SELECT {{ x }} AS x, '{{ ds }}' AS day, {% for i in range(5) %}{{ i * params.n }} + {% endfor %} 0 AS n";

export const dags = [
  each("plain", {}, () => {}),
  each("limits", { timeout: "1m", sla: "1h", retries: 3 }, () => {}),
  each("printing", {}, (x) => console.log("item", x)),
  each("callbacks", { onExecute: () => {}, onSuccess: () => {} }, () => {}),
  each("retries", { retries: 1, retryDelay: 0 }, failOnce),
  each("pool", { pool: "narrow" }, () => {}),
  each("max_active", { maxActive: 2 }, () => {}),
  each("outlets", { outlets: ["s3://items"] }, () => {}),
  each("mixed", {}, (x) => x % 20 === 0 && sleep(100)),
  each("sleeping", {}, () => sleep(100)),
  each("pausing", {}, () => sleep(5)),
  each("computing", {}, () => spin(5)),
  each("pushes", {}, (x) => context().xcom.push("seen", x)),
  each("pulls", {}, () => context().xcom.pull({ task: "list" })),
  each("variables", {}, () => variable.get("greeting")),
  each("templates", {}, (x) => template(QUERY, { x }).render()),
  each("bash", {}, (x) => bash`echo ${x}`),
  each("python", {}, (x) => python({ file: "py/small.py", call: "double", args: [x] })),
  each("python_fresh", {}, (x) => python({ file: "py/small.py", call: "double", args: [x], fresh: true })),
  each("sql", {}, (x) => sql("warehouse")`SELECT ${x} AS x`),
  each("http", {}, (x) => http({ connection: "api", path: "/", query: { x } })),
];
