import type { Command } from "commander";
import { examples, jsonOption, limitOption, mapIndexOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { XComFlags } from "../operating/xcom.js";

const actions = (): Promise<typeof import("../operating/xcom.js")> => loadActions().xcom();

export function addXComCommand(program: Command): void {
  const xcom = program
    .command("xcom")
    .description("read the results and pushed values of tasks")
    .addHelpText("after", examples("taskflow xcom list RUN"));

  xcom
    .command("list")
    .description("list values, with the start of each")
    .argument("[run]", "only this run's")
    .argument("[task]", "only this task's")
    .option("--key <key>", "only those under this key")
    .addOption(mapIndexOption())
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow xcom list RUN caption"))
    .action(async (runId: string | undefined, taskId: string | undefined, flags: XComFlags) =>
      (await actions()).list(runId, taskId, flags),
    );

  xcom
    .command("get")
    .description("print one value; a mapped task gives an array")
    .argument("<run>", "the run's id")
    .argument("<task>", "the task's id")
    .argument("[key]", "the key given to xcom.push (default: the task's result)")
    .option("--key <key>", "the same, as an option")
    .option("--reveal", "leave the secrets that it holds unmasked")
    .addOption(mapIndexOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow xcom get RUN pack", "taskflow xcom get RUN check signal"))
    .action(async (runId: string, taskId: string, key: string | undefined, flags: XComFlags) =>
      (await actions()).get(runId, taskId, { ...flags, key: key ?? flags.key }),
    );
}
