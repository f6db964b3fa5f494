import { type Command, Option } from "commander";
import { RUN_STATES } from "@taskflow/sdk/states";
import { examples, jsonOption, type JsonOption, limitOption, originalOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { BatchFlags } from "../operating/edits.js";
import type { ListFlags } from "../operating/runs.js";

const actions = (): Promise<typeof import("../operating/runs.js")> => loadActions().runs();

function withRunFilter(command: Command): Command {
  return command
    .addOption(new Option("--state <state>", "only those in this state").choices(RUN_STATES))
    .option("--from <date>", "only those from this logical date on")
    .option("--to <date>", "only those up to this logical date");
}

export function addRunsCommand(program: Command): void {
  const runs = program
    .command("runs")
    .description("list, show, cancel, resume, annotate and delete runs")
    .addHelpText("after", examples("taskflow runs list"));

  withRunFilter(runs.command("list"))
    .description("list runs, newest first")
    .argument("[dag]", "only this DAG's")
    .addOption(new Option("--dag <dag>").hideHelp())
    .addOption(
      new Option("--sort <by>", "latest first, by this (default: created)").choices(["created", "logicalDate"]),
    )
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

  const batch = (name: "cancel" | "resume", description: string, ...shown: string[]): Command =>
    withRunFilter(runs.command(name))
      .description(description)
      .argument("[run...]", "the runs' ids; by default all that the options choose")
      .option("--dag <dag>", "only this DAG's")
      .option("--dry-run", "only list the runs")
      .addOption(jsonOption())
      .addHelpText("after", examples(...shown))
      .action(async (runIds: string[], flags: BatchFlags) =>
        (await loadActions().edits()).changeMany(name, runIds, flags),
      );

  batch(
    "cancel",
    "stop runs; their teardowns still run",
    "taskflow runs cancel RUN",
    "taskflow runs cancel --dag captions --state queued",
  );
  batch(
    "resume",
    "hand failed or cancelled runs back to `taskflow serve`, without waiting for them",
    "taskflow runs resume --dag captions --state failed --from 2026-03-01",
  ).addOption(originalOption());

  runs
    .command("delete")
    .description("remove a run that has ended, with its logs and values")
    .argument("<run>", "the run's id")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow runs delete RUN"))
    .action(async (runId: string, flags: JsonOption) => (await actions()).remove(runId, flags));

  runs
    .command("resend")
    .description("send again the alerts of a run that were given up")
    .argument("<run>", "the run's id")
    .option("--event <id>", "only the event with this id")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow runs resend RUN"))
    .action(async (runId: string, flags: JsonOption & { event?: string }) =>
      (await loadActions().edits()).resend(runId, flags),
    );

  runs
    .command("note")
    .description("write a note on a run; an empty text removes it")
    .argument("<run>", "the run's id")
    .argument("<text>", "Markdown")
    .addOption(jsonOption())
    .addHelpText("after", examples('taskflow runs note RUN "The supplier sends the file again at noon"'))
    .action(async (runId: string, text: string, flags: JsonOption) =>
      (await loadActions().edits()).note(runId, undefined, text, flags),
    );
}
