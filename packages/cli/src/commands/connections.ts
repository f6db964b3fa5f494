import { type Command, Option } from "commander";
import { examples, jsonOption, type JsonOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";

const actions = (): Promise<typeof import("../secrets/connections.js")> => loadActions().connections();

export function addConnectionsCommand(program: Command): void {
  const connections = program
    .command("connections")
    .description("set the URLs of databases and services, which are stored encrypted")
    .addHelpText("after", examples("taskflow connections set warehouse sqlite:data/warehouse.db"));

  connections
    .command("set")
    .description("store a connection")
    .argument("<id>", "the connection's id")
    .argument("<url>", "with any extras as its query, or - to read it from standard input")
    .option("--description <text>", "what it is for")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        "taskflow connections set warehouse 'postgres://etl:password@db:5432/sales?sslmode=verify-full'",
        "taskflow connections set alerts - < webhook.txt",
      ),
    )
    .action(async (id: string, url: string, options: JsonOption) => (await actions()).set(id, url, options));

  connections
    .command("list")
    .description("list the stored connections, with their secrets hidden")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow connections list"))
    .action(async (options: JsonOption) => (await actions()).list(options));

  connections
    .command("delete")
    .description("remove a connection")
    .argument("<id>", "the connection's id")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow connections delete warehouse"))
    .action(async (id: string, options: JsonOption) => (await actions()).remove(id, options));

  connections
    .command("import")
    .description("store every connection of a file, or none if the file has a mistake")
    .argument("<file>", "as `airflow connections export` writes it, in JSON, YAML or env, or - for standard input")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow connections import connections.json"))
    .action(async (file: string, options: JsonOption) => (await actions()).importFile(file, options));

  connections
    .command("export")
    .description("write the stored connections for `airflow connections import`, passwords included")
    .argument("[file]", "where to write", "-")
    .addOption(
      new Option("--format <format>", "default: by the file's name, or else json").choices(["json", "yaml", "env"]),
    )
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow connections export connections.yaml"))
    .action(async (file: string, options: JsonOption) => (await actions()).exportFile(file, options));
}
