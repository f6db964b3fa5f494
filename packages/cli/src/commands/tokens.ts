import { type Command, Option } from "commander";
import { ROLES } from "@taskflow/sdk/roles";
import { examples, jsonOption, type JsonOption, repeated } from "../arguments.js";
import type { TokenFlags } from "../service/tokens.js";

const actions = (): Promise<typeof import("../service/tokens.js")> => import("../service/tokens.js");

export function addTokensCommand(program: Command): void {
  const tokens = program
    .command("tokens")
    .description("manage the tokens of the API and the web app")
    .addHelpText("after", examples("taskflow tokens create dashboard --read-only"));

  tokens
    .command("create")
    .description("make a token, which is shown this once")
    .argument("<name>", "what the audit log calls it")
    .addOption(new Option("--role <role>", "what it may do (default: admin)").choices(ROLES))
    .addOption(new Option("--read-only", "the same as --role viewer").conflicts("role"))
    .option("--tag <tag>", "only for the DAGs with this tag; may be repeated", repeated)
    .option("--expires <duration>", "how long it works, such as 90d (default: for ever)")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("taskflow tokens create ci", "taskflow tokens create sales --role operator --tag sales --expires 90d"),
    )
    .action(async (name: string, options: TokenFlags) => (await actions()).create(name, options));

  tokens
    .command("list")
    .description("list the tokens by name")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow tokens list"))
    .action(async (options: JsonOption) => (await actions()).list(options));

  tokens
    .command("revoke")
    .description("make a token stop working")
    .argument("<name>", "the token's name")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow tokens revoke ci"))
    .action(async (name: string, options: JsonOption) => (await actions()).revoke(name, options));
}
