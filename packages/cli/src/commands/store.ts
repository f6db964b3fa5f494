import type { Command } from "commander";
import { examples, jsonOption, type JsonOption } from "../arguments.js";

export function addStoreCommand(program: Command): void {
  const example = examples("taskflow store copy postgres://taskflow@localhost/taskflow");
  const store = program
    .command("store")
    .description("move the store to PostgreSQL, and change its key")
    .addHelpText("after", example);

  store
    .command("copy")
    .description("copy the SQLite store, with its logs and blobs, into an empty PostgreSQL database")
    .argument("[url]", "the database (default: TASKFLOW_DATABASE_URL)")
    .addOption(jsonOption())
    .addHelpText("after", example)
    .action(async (url: string | undefined, options: JsonOption) =>
      (await import("../cluster/copy.js")).copy(url, options),
    );

  store
    .command("rotate-key")
    .description("encrypt the Variables and connections with a new key")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow store rotate-key"))
    .action(async (options: JsonOption) => (await import("../secrets/rotate-key.js")).rotateKey(options));
}
