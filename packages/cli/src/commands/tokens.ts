import type { Command } from "commander";
import { examples, jsonOption, type JsonOption } from "../arguments.js";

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
    .option("--read-only", "let it change nothing")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow tokens create ci", "taskflow tokens create dashboard --read-only"))
    .action(async (name: string, options: JsonOption & { readOnly?: boolean }) =>
      (await actions()).create(name, options),
    );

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
