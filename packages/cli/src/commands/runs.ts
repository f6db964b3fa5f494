import { type Command, Option } from "commander";
import { RUN_STATES } from "@taskflow/sdk/states";
import { examples, jsonOption, type JsonOption, limitOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { ListFlags } from "../operating/runs.js";

const actions = (): Promise<typeof import("../operating/runs.js")> => loadActions().runs();

export function addRunsCommand(program: Command): void {
  const runs = program
    .command("runs")
    .description("list, show and cancel runs")
    .addHelpText("after", examples("taskflow runs list"));

  runs
    .command("list")
    .description("list runs, newest first")
    .argument("[dag]", "only this DAG's")
    .addOption(new Option("--dag <dag>").hideHelp())
    .addOption(new Option("--state <state>", "only those in this state").choices(RUN_STATES))
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow runs list captions --state failed"))
    .action(async (dagId: string | undefined, flags: ListFlags) => (await actions()).list(dagId ?? flags.dag, flags));

  runs
    .command("show")
    .description("show a run with its tasks")
    .argument("<run>", "the run's id")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow runs show RUN --json"))
    .action(async (runId: string, flags: JsonOption) => (await actions()).show(runId, flags));

  runs
    .command("cancel")
    .description("stop a run; its teardowns still run")
    .argument("<run>", "the run's id")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow runs cancel RUN"))
    .action(async (runId: string, flags: JsonOption) => (await loadActions().edits()).cancel(runId, flags));
}
