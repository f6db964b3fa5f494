import { type Command, Option } from "commander";
import { examples, jsonOption } from "../arguments.js";
import type { DeployFlags } from "../service/deploy.js";

export function addDeployCommand(program: Command): void {
  program
    .command("deploy")
    .description("build the project and make that the build of new runs, or go back to an earlier one")
    .option("--manifest <file>", "send this build, with no need of the sources")
    .addOption(
      new Option("--rollback [build]", "go back to the build before, or to the one whose hash starts so").conflicts(
        "manifest",
      ),
    )
    .addOption(new Option("--list", "list the deploys, newest first").conflicts(["manifest", "rollback"]))
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("taskflow deploy --server https://taskflow.example.com", "taskflow deploy --rollback"),
    )
    .action(async (flags: DeployFlags) => (await import("../service/deploy.js")).deploy(flags));
}
