// The workloads whose tasks take time, for the peers whose workflows are functions. `task(name, body)` is a durable step.
import { randomUUID } from "node:crypto";
import { AT_ONCE, WAIT, workload } from "./protocol.mjs";
import { call, limiter, pause, range, step, sum } from "./work.mjs";

const limited = limiter(AT_ONCE[workload]);
/** These peers keep no log for a step. */
const log = console.error;

export async function steps(n, task) {
  let sofar = [0, 0];
  for (let i = 0; i < n; i++) {
    sofar = await task(`step-${i}`, () => {
      if (workload === "logged") log(`Step ${i}`);
      return step(sofar);
    });
  }
  return sofar;
}

export async function waits(n, task) {
  const items = await task("list", () => range(n));
  const wait = (x) => task(`wait-${x}`, () => limited(() => pause(WAIT[workload], x)));
  const doubled = await Promise.all(items.map(wait));
  return task("total", () => sum(doubled));
}

export async function pipeline(x, task) {
  const request = (name, path) =>
    task(name, () => {
      log(path);
      return limited(() => call(path));
    });
  const ids = await request("extract", `/list/${x}`);
  const items = await Promise.all(ids.map((id) => request(`item-${id}`, `/item/${id}`)));
  const loaded = await request("load", `/load/${sum(items)}`);
  await task("callback", () => call(`/done/${randomUUID()}`));
  return loaded;
}
