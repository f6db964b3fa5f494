import type { Command } from "commander";
import { examples } from "../arguments.js";
import { addAddressOptions, type AddressOptions } from "./serve.js";

export function addDevCommand(program: Command): void {
  addAddressOptions(program.command("dev"))
    .description("serve, and build again at each edit")
    .addHelpText("after", examples("taskflow dev --port 3000"))
    .action(async (options: AddressOptions) =>
      (await import("../service/dev.js")).dev({ ...options, version: program.version()! }),
    );
}
