import type { Command } from "commander";
import { examples, jsonOption, type JsonOption, webAddress } from "../arguments.js";

export function addLoginCommands(program: Command): void {
  program
    .command("login")
    .description("sign in to a server, to which commands then go")
    .argument("<url>", "the server's address", webAddress)
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        "taskflow login https://taskflow.example.com",
        "taskflow login https://taskflow.example.com < token.txt",
      ),
    )
    .action(async (url: string, flags: JsonOption) => (await import("../remote/login.js")).login(url, flags));

  program
    .command("logout")
    .description("sign out of a server, so that commands use the project's store again")
    .argument("[url]", "the server's address (default: that of the latest login)", webAddress)
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow logout"))
    .action(async (url: string | undefined, flags: JsonOption) =>
      (await import("../remote/login.js")).logout(url, flags),
    );
}
