import { type Command, Option } from "commander";
import { ATTENTIONS, DAG_SORTS } from "@taskflow/sdk/dag-list";
import { RUN_STATES } from "@taskflow/sdk/states";
import {
  againOption,
  examples,
  idempotencyKeyOption,
  integer,
  jsonOption,
  type JsonOption,
  logicalDateOption,
  withParams,
} from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { ListFlags, NextFlags, TriggerFlags } from "../operating/dags.js";

const actions = (): Promise<typeof import("../operating/dags.js")> => loadActions().dags();

export function addDagsCommand(program: Command): void {
  const dags = program
    .command("dags")
    .description("list, trigger and pause DAGs, and see their schedules")
    .addHelpText("after", examples("taskflow dags list"));

  dags
    .command("list")
    .description("list the DAGs, with their schedules and latest runs")
    .option("--tag <tag>", "only those with this tag")
    .option("--search <text>", "only those with this in their id, description, owner or tags")
    .addOption(new Option("--last-run <state>", "only those whose newest run is so").choices([...RUN_STATES, "none"]))
    .addOption(new Option("--attention <why>", "only those that need a person for this").choices(ATTENTIONS))
    .addOption(new Option("--sort <order>", "the order; by default id").choices(DAG_SORTS))
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow dags list --tag sales --last-run failed"))
    .action(async (flags: ListFlags) => (await actions()).list(flags));

  withParams(dags.command("trigger"))
    .description("queue a run for `taskflow serve`, without waiting for it")
    .argument("<dag>", "the DAG's id")
    .addOption(logicalDateOption())
    .addOption(againOption())
    .addOption(idempotencyKeyOption("a second trigger with the same key gives the first run"))
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow dags trigger captions --param user=kk"))
    .action(async (dagId: string, flags: TriggerFlags) => (await actions()).trigger(dagId, flags));

  for (const [name, paused, description] of [
    ["pause", true, "stop a DAG's schedule from starting runs"],
    ["unpause", false, "let a DAG's schedule start runs again"],
  ] as const) {
    dags
      .command(name)
      .description(description)
      .argument("<dag>", "the DAG's id")
      .addOption(jsonOption())
      .addHelpText("after", examples(`taskflow dags ${name} captions`))
      .action(async (dagId: string, flags: JsonOption) => (await actions()).pause(dagId, paused, flags));
  }

  dags
    .command("next")
    .description("list a schedule's next ticks")
    .argument("<dag>", "the DAG's id")
    .option("--after <date>", "the ticks later than this (default: now)")
    .option("--count <ticks>", "how many", integer(1), 5)
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow dags next captions --after 2026-03-28T00:00:00Z --count 3"))
    .action(async (dagId: string, flags: NextFlags) => (await actions()).next(dagId, flags));
}
