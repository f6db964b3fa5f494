import type { Command } from "commander";
import { examples, integer, jsonOption, mapIndexOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { LogFlags } from "../operating/logs.js";

export function addLogsCommand(program: Command): void {
  program
    .command("logs")
    .description("print what the tasks of a run wrote")
    .argument("<run>", "the run's id")
    .argument("[task]", "only this task's")
    .addOption(mapIndexOption())
    .option("--attempt <number>", "only this attempt's (default: all)", integer(1))
    .addOption(jsonOption().conflicts("follow"))
    .option("-f, --follow", "go on printing until the task or the run has ended")
    .addHelpText("after", examples("taskflow logs RUN", "taskflow logs RUN caption --map-index 3 -f"))
    .action(async (runId: string, taskId: string | undefined, flags: LogFlags) =>
      (await loadActions().logs()).logs(runId, taskId, flags),
    );
}
