import type { Command } from "commander";
import {
  examples,
  idempotencyKeyOption,
  jsonOption,
  type JsonOption,
  limitOption,
  type LimitOption,
} from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { UpdateFlags } from "../operating/assets.js";

const actions = (): Promise<typeof import("../operating/assets.js")> => loadActions().assets();

export function addAssetsCommand(program: Command): void {
  const assets = program
    .command("assets")
    .description("list and update the data that DAGs are scheduled on")
    .addHelpText("after", examples("taskflow assets list", "taskflow assets waits Report"));

  assets
    .command("list")
    .description("list the assets, with the DAGs that update, read and wait for each")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow assets list"))
    .action(async (flags: JsonOption) => (await actions()).list(flags));

  assets
    .command("events")
    .description("list updates, newest first, with the runs that they started")
    .argument("[uri]", "only this asset's")
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow assets events s3://orders"))
    .action(async (uri: string | undefined, flags: LimitOption) => (await actions()).events(uri, flags));

  assets
    .command("update")
    .description("record an update that was made outside Taskflow")
    .argument("<uri>", "the asset's URI")
    .option("--logical-date <date>", "the date that was updated (default: now)")
    .option("--interval-start <date>", "the start of its data interval (default: the logical date)")
    .option("--metadata <json>", "what the runs that it starts find in their triggers")
    .addOption(idempotencyKeyOption("a repeat with the same key makes no second update"))
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(`taskflow assets update s3://orders --logical-date 2026-01-31 --metadata '{"rows":120}'`),
    )
    .action(async (uri: string, flags: UpdateFlags) => (await actions()).update(uri, flags));

  assets
    .command("waits")
    .description("say what a DAG that is scheduled on assets still waits for")
    .argument("<dag>", "the DAG's id")
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow assets waits Report"))
    .action(async (dagId: string, flags: LimitOption) => (await actions()).waits(dagId, flags));
}
