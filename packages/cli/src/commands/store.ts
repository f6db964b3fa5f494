import type { Command } from "commander";
import { examples, jsonOption, type JsonOption } from "../arguments.js";

export function addStoreCommand(program: Command): void {
  const example = examples("taskflow store copy postgres://taskflow@localhost/taskflow");
  const store = program
    .command("store")
    .description("back up, restore or move the store, and change its key")
    .addHelpText("after", examples("taskflow store backup backups/monday"));

  store
    .command("backup")
    .description("copy the store as it is now, with its logs, blobs and builds, while it is in use")
    .argument("<dir>", "a new or empty folder")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow store backup backups/monday"))
    .action(async (dir: string, flags: JsonOption) => (await import("../cluster/backup.js")).backUpTo(dir, flags));

  store
    .command("restore")
    .description("put a backup into an unused store, on either database")
    .argument("<dir>", "the backup's folder")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow store restore backups/monday"))
    .action(async (dir: string, flags: JsonOption) => (await import("../cluster/backup.js")).restoreFrom(dir, flags));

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
