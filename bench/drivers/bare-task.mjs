// A task process of bare.mjs. One small message is on its way at a time, so each arrives whole.
import { writeSync } from "node:fs";
import { pause, step } from "./work.mjs";

const TASKS = { pause, step, same: (x) => x, double: (x) => 2 * x, increment: (x) => x + 1 };

async function run([name, ...args]) {
  writeSync(1, JSON.stringify(await TASKS[name](...args)));
}

process.stdin.setEncoding("utf8").on("data", (text) => void run(JSON.parse(text)));
writeSync(1, "ready");
