import { Argument, type Command } from "commander";
import { examples, jsonOption, mapIndexOption, withParams } from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { ApproveFlags, ClearFlags, MarkedState, TaskFlags } from "../operating/edits.js";

const actions = (): Promise<typeof import("../operating/edits.js")> => loadActions().edits();

export function addTasksCommand(program: Command): void {
  const tasks = program
    .command("tasks")
    .description("clear, mark, approve and annotate the tasks of a run")
    .addHelpText("after", examples("taskflow tasks clear RUN caption --downstream"));
  const subcommand = (name: string, description: string, example: string): Command =>
    tasks
      .command(name)
      .description(description)
      .argument("<run>", "the run's id")
      .argument("<task>", "the task's id")
      .addOption(mapIndexOption())
      .addOption(jsonOption())
      .addHelpText("after", examples(`taskflow tasks ${name} ${example}`));

  subcommand(
    "clear",
    "make a task run again; earlier attempts keep their logs",
    "RUN caption --map-index 3 --downstream",
  )
    .option("--downstream", "also clear everything after it")
    .option("--dry-run", "only list what would be cleared")
    .action(async (runId: string, taskId: string, flags: ClearFlags) => (await actions()).clear(runId, taskId, flags));

  subcommand("mark", "set a task's state without running it", "RUN upload success")
    .addArgument(new Argument("<state>", "the state to give it").choices(["success", "failed", "skipped"]))
    .action(async (runId: string, taskId: string, state: MarkedState, flags: TaskFlags) =>
      (await actions()).mark(runId, taskId, state, flags),
    );

  subcommand("note", "write a note on a task or an instance; an empty text removes it", 'RUN upload "Sent by hand"')
    .argument("<text>", "Markdown")
    .action(async (runId: string, taskId: string, text: string, flags: TaskFlags) =>
      (await actions()).note(runId, taskId, text, flags),
    );

  withParams(
    subcommand("approve", "answer a waiting approval; the params fill in its form", "RUN release --param note=checked"),
  )
    .option("--reject", "refuse it, which fails the task")
    .action(async (runId: string, taskId: string, flags: ApproveFlags) =>
      (await actions()).approve(runId, taskId, flags),
    );
}
