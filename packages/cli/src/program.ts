/** Every command. Their files load for `taskflow --help`, so each imports its work inside its action. */
import { readFileSync } from "node:fs";
import path from "node:path";
import { Command } from "commander";
import { installationRoot } from "@taskflow/sdk/installation";
import { refuseWindows } from "@taskflow/sdk/platform";
import { addServerOptions, examples } from "./arguments.js";
import { addAssetsCommand } from "./commands/assets.js";
import { addBackfillCommand } from "./commands/backfill.js";
import { addBuildCommand } from "./commands/build.js";
import { addConnectionsCommand } from "./commands/connections.js";
import { addDagsCommand } from "./commands/dags.js";
import { addDeployCommand } from "./commands/deploy.js";
import { addDevCommand } from "./commands/dev.js";
import { addDiffCommand } from "./commands/diff.js";
import { addGraphCommand } from "./commands/graph.js";
import { addInitCommand } from "./commands/init.js";
import { addLoginCommands } from "./commands/login.js";
import { addLogsCommand } from "./commands/logs.js";
import { addPoolsCommand } from "./commands/pools.js";
import { addRerunCommands } from "./commands/rerun.js";
import { addResumeCommand, addRunCommand } from "./commands/run.js";
import { addRunsCommand } from "./commands/runs.js";
import { addServeCommand } from "./commands/serve.js";
import { addSimulateCommand } from "./commands/simulate.js";
import { addStoreCommand } from "./commands/store.js";
import { addTasksCommand } from "./commands/tasks.js";
import { addTokensCommand } from "./commands/tokens.js";
import { addVariablesCommand } from "./commands/variables.js";
import { addWhyCommand } from "./commands/why.js";
import { addWorkerCommands } from "./commands/worker.js";
import { addXComCommand } from "./commands/xcom.js";
import { explainMistakes } from "./usage.js";

const THROUGH_A_SERVER = new Set(
  "run resume backfill rerun reruns workers tokens deploy dags runs tasks logs why simulate xcom assets pools variables connections".split(
    " ",
  ),
);

export function createProgram(): Command {
  const { version } = JSON.parse(readFileSync(path.join(installationRoot, "package.json"), "utf8")) as {
    version: string;
  };
  const program = new Command("taskflow")
    .description("Builds and runs pipelines written in TypeScript.")
    .version(version)
    .exitOverride()
    .hook("preAction", refuseWindows)
    .addHelpText("after", examples("taskflow init", "taskflow run captions --param user=kk", "taskflow dev"));

  program.commandsGroup("Write pipelines:");
  addInitCommand(program);
  addBuildCommand(program);
  addGraphCommand(program);
  addDiffCommand(program);

  program.commandsGroup("Run them:");
  addRunCommand(program);
  addResumeCommand(program);
  addBackfillCommand(program);
  addRerunCommands(program);

  program.commandsGroup("Run the service:");
  addDevCommand(program);
  addServeCommand(program);
  addWorkerCommands(program);
  addTokensCommand(program);
  addLoginCommands(program);
  addDeployCommand(program);
  addSimulateCommand(program);

  program.commandsGroup("Look and repair:");
  addDagsCommand(program);
  addRunsCommand(program);
  addTasksCommand(program);
  addLogsCommand(program);
  addWhyCommand(program);
  addXComCommand(program);
  addAssetsCommand(program);

  program.commandsGroup("Settings:");
  addPoolsCommand(program);
  addVariablesCommand(program);
  addConnectionsCommand(program);
  addStoreCommand(program);

  for (const command of program.commands) if (THROUGH_A_SERVER.has(command.name())) addServerOptions(command);
  explainMistakes(program);
  return program;
}
