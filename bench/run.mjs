// Measures Taskflow and prints Markdown tables on stdout, with progress on stderr. docs/performance.md has the method.
import { parseArgs } from "node:util";
import { describeMachine } from "./harness/machine.mjs";
import { installProduct } from "./harness/product.mjs";

const SUITES = ["peers", "cluster", "floor", "build", "scale", "service", "web", "forecast", "wide"];
const USAGE = `Usage: npm run bench -- [SUITE...] [options]

Suites: ${SUITES.join(", ")}, or all. Default: peers. Linux only.

  --repeat N     report the median of N measurements (default 5)
  --only NAMES   only these contenders: taskflow, bullmq, openworkflow, dbos
  --rows WORDS   only the rows whose names have one of these words, as in --rows chain,cold
  --small        a tenth of every size
  --checkout     use this checkout's dist as it is, and skip packing and installing
  --keep         keep the temporary folder, with its projects and stores
`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    repeat: { type: "string", default: "5" },
    only: { type: "string" },
    rows: { type: "string" },
    small: { type: "boolean" },
    checkout: { type: "boolean" },
    keep: { type: "boolean" },
    help: { type: "boolean", short: "h" },
  },
});
const suites = positionals.includes("all") ? SUITES : positionals.length > 0 ? positionals : ["peers"];
if (values.help || !/^[1-9]\d*$/.test(values.repeat) || suites.some((name) => !SUITES.includes(name))) {
  process.stderr.write(USAGE);
  process.exit(values.help ? 0 : 2);
}

const hasOneOf = (words) => (name) =>
  words === undefined || words.split(",").some((word) => name.toLowerCase().includes(word.toLowerCase()));

const bench = {
  product: await installProduct(values),
  repeat: Number(values.repeat),
  size: (full) => (values.small ? Math.ceil(full / 10) : full),
  wantsContender: hasOneOf(values.only),
  wantsRow: hasOneOf(values.rows),
};
console.log(`${describeMachine()} Medians of ${bench.repeat}.\n`);
for (const name of suites) {
  const { run } = await import(`./suites/${name}.mjs`);
  console.log(`### ${name}\n\n${await run(bench)}\n`);
}
