import type { Command } from "commander";
import { examples, jsonOption, type JsonOption, mapIndexOption, type MapIndexOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";

export function addWhyCommand(program: Command): void {
  program
    .command("why")
    .description("explain why a run or a task waits, was skipped or failed")
    .argument("<run>", "the run's id, or the id of a DAG that waits for assets")
    .argument("[task]", "the task's id")
    .addOption(mapIndexOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow why RUN", "taskflow why RUN publish.upload"))
    .action(async (runId: string, taskId: string | undefined, flags: JsonOption & MapIndexOption) =>
      (await loadActions().why()).explain(runId, taskId, flags),
    );
}
