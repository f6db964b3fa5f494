import { type Command, Option } from "commander";
import { examples, integer, webAddress } from "../arguments.js";

/** Where `serve` and `dev` answer. */
export interface AddressOptions {
  host: string;
  port: number;
  publicUrl?: string;
  trustProxy?: boolean;
}

export function addAddressOptions(command: Command): Command {
  return command
    .addOption(new Option("--port <number>", "0 takes any free port").argParser(integer(0, 65_535)).default(8080))
    .option("--host <address>", "where to listen; 0.0.0.0 lets other machines in", "127.0.0.1")
    .option(
      "--public-url <url>",
      "the address that people use, with any path prefix, when a proxy is in front",
      webAddress,
    )
    .option("--trust-proxy", "take a caller's address from X-Forwarded-For, to count failed sign-ins");
}

export function addServeCommand(program: Command): void {
  addAddressOptions(program.command("serve"))
    .description("run schedules, the REST API and the web app")
    .option("--manifest <file>", "serve this build, with no need of the sources")
    .addHelpText("after", examples("taskflow serve", "taskflow serve --host 0.0.0.0 --manifest release/manifest.json"))
    .action(async (options: AddressOptions & { manifest?: string }) =>
      (await import("../service/serve.js")).serve({ ...options, version: program.version()! }),
    );
}
