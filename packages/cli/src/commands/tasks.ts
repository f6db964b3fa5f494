import { Argument, type Command, Option } from "commander";
import { TASK_STATES } from "@taskflow/sdk/states";
import { examples, integer, jsonOption, mapIndexOption, originalOption, withParams } from "../arguments.js";
import { type InspectFlags, inspectionOf, withInspection } from "../inspection.js";
import type { TrialFlags } from "../running/trial.js";
import { loadActions } from "../load-actions.js";
import type { ApproveFlags, ClearFlags, MarkedState, MarkFlags, TaskFlags } from "../operating/edits.js";

const actions = (): Promise<typeof import("../operating/edits.js")> => loadActions().edits();

const stateOption = (): Option =>
  new Option("--state <state>", "only the instances in this state").choices(TASK_STATES);

const labelOption = (): Option => new Option("--label <text>", "only the instances whose label has this text");

export function addTasksCommand(program: Command): void {
  const tasks = program
    .command("tasks")
    .description("clear, mark, approve and annotate the tasks of a run, or try one by itself")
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
    "make a task run again, on the current build; earlier attempts keep their logs",
    "RUN caption --map-index 3 --downstream",
  )
    .option("--downstream", "also clear everything after it")
    .addOption(stateOption())
    .addOption(labelOption())
    .addOption(originalOption())
    .option("--dry-run", "only list what would be cleared, and say which build would run")
    .action(async (runId: string, taskId: string, flags: ClearFlags) => (await actions()).clear(runId, taskId, flags));

  subcommand("mark", "set a task's state without running it", "RUN upload success")
    .addArgument(new Argument("<state>", "the state to give it").choices(["success", "failed", "skipped"]))
    .addOption(stateOption())
    .addOption(labelOption())
    .option("--result <json>", "the result of a success; needed if a task that reads it cannot take undefined")
    .option("--dry-run", "only list what would change")
    .action(async (runId: string, taskId: string, state: MarkedState, flags: MarkFlags) =>
      (await actions()).mark(runId, taskId, state, flags),
    );

  withInspection(withParams(tasks.command("run")))
    .description("run one task on the present sources, with the inputs of a stored run, and record nothing")
    .argument("<dag>", "the DAG's id")
    .argument("<task>", "the task's id")
    .option("--run <run>", "the run whose inputs it gets (default: the one with the latest logical date)")
    .addOption(mapIndexOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow tasks run captions caption --run RUN --map-index 3 --inspect-brk"))
    .action(async (dagId: string, taskId: string, flags: TrialFlags & InspectFlags) =>
      (await import("../running/trial.js")).tryTask(dagId, taskId, { ...flags, inspection: inspectionOf(flags) }),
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
    .option("--attempt <number>", "the attempt whose question you read; any other refuses the answer", integer(1))
    .action(async (runId: string, taskId: string, flags: ApproveFlags) =>
      (await actions()).approve(runId, taskId, flags),
    );
}
