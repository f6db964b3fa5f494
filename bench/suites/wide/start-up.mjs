// What each command takes when it has next to nothing to do.
import { timed } from "../../harness/commands.mjs";
import { duration, repeated, table } from "../../harness/table.mjs";

const COMMANDS = [
  "--help",
  "run etl -p x=0",
  "graph etl",
  "dags list",
  "runs list",
  "runs show RUN",
  "why RUN",
  "logs RUN",
  "xcom get RUN load",
  "tasks clear RUN load --dry-run",
  "pools list",
  "variables set key value",
  "connections list",
];

export async function startUp(bench) {
  const commands = COMMANDS.filter((command) => bench.wantsRow(`Start-up ${command}`));
  if (commands.length === 0) return "";
  const project = bench.product.project("peers");
  const { runId } = JSON.parse((await project.taskflow(["run", "etl", "-p", "x=0", "--json"]).ended()).stdout);
  const rows = [];
  for (const command of commands) {
    const call = () => project.taskflow(command.replace("RUN", runId).split(" ")).ended();
    rows.push([`\`${command}\``, duration((await repeated(command, bench.repeat, () => timed(call))).seconds)]);
  }
  return table(["Start-up", "Time"], rows);
}
