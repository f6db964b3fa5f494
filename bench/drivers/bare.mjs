// No engine, only what Taskflow promises: a task has a process to itself, and its result is synced before anything follows.
import { spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { DatabaseSync } from "@photostructure/sqlite";
import { AT_ONCE, measure, WAIT } from "./protocol.mjs";
import { range, sum } from "./work.mjs";

const db = new DatabaseSync("state.db");
db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS results (value TEXT)");
const [begin, insert, commit] = ["BEGIN", "INSERT INTO results VALUES (?)", "COMMIT"].map((sql) => db.prepare(sql));

const [children, idle, waiting, ended] = [[], [], [], []];
let starting = 0;

/** Commits the results that have arrived together, and only then hands them on. */
function record() {
  begin.run();
  for (const { text } of ended) insert.run(text);
  commit.run();
  for (const { text, child } of ended.splice(0)) {
    child.resolve(JSON.parse(text));
    idle.push(child);
  }
  dispatch();
}

function startChild() {
  const script = fileURLToPath(new URL("bare-task.mjs", import.meta.url));
  const child = spawn(process.execPath, [script], { stdio: ["pipe", "pipe", "inherit"] });
  children.push(child);
  starting++;
  child.stdout.setEncoding("utf8").once("data", () => {
    child.stdout.on("data", (text) => ended.push({ text, child }) === 1 && setImmediate(record));
    starting--;
    idle.push(child);
    dispatch();
  });
}

function dispatch() {
  while (waiting.length > 0 && idle.length > 0) {
    const [child, { call, resolve }] = [idle.pop(), waiting.shift()];
    child.resolve = resolve;
    child.stdin.write(JSON.stringify(call));
  }
  while (starting < Math.min(waiting.length, availableParallelism(), AT_ONCE.waits - children.length + starting))
    startChild();
}

const task = (...call) => new Promise((resolve) => (waiting.push({ call, resolve }), dispatch()));

async function inSequence(n, name, value) {
  for (let hop = 0; hop < n; hop++) value = await task(name, value);
  return value;
}

await measure({
  chain: (n) => inSequence(n, "increment", 0),
  steps: (n) => inSequence(n, "step", [0, 0]),
  waits: async (n) => sum(await Promise.all(range(n).map((x) => task("pause", WAIT.waits, x)))),
  runs: (n) => Promise.all(range(n).map(async (x) => task("increment", await task("double", await task("same", x))))),
});
for (const child of children) child.kill();
