/** The files that `airflow connections export` writes and `airflow connections import` reads. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { isPlainObject } from "@taskflow/sdk/graph/values";
import { fieldsOfUrl, urlOfFields, urlOfText } from "./airflow-connections.js";

export type ConnectionsFormat = "json" | "yaml" | "env";

export interface StoredConnection {
  url: string;
  description?: string | undefined;
}

const ENV_LINE = /^(?:export +)?([^\s=:{"']+) *= *(["']?)(.*)\2$/;

/** The parser's own message would quote the file, with its passwords. */
function badLine(line: number | undefined, problem: string): TaskflowError {
  return new TaskflowError("invalid", `Nothing was imported: ${line ? `line ${line} of ` : ""}the file ${problem}.`);
}

function parseEnv(lines: readonly string[]): [string, unknown][] {
  return lines.flatMap((line, index): [string, unknown][] => {
    if (line === "" || line.startsWith("#")) return [];
    const [, name, , value] = ENV_LINE.exec(line) ?? [];
    if (name === undefined) throw badLine(index + 1, "is not ID=URL");
    return [[/^AIRFLOW_CONN_(.+)/.exec(name)?.[1]!.toLowerCase() ?? name, value]];
  });
}

/** JSON is YAML too. */
async function parseYaml(text: string): Promise<[string, unknown][]> {
  const document = (await import("yaml")).parseDocument(text, { merge: true, intAsBigInt: true });
  const [error] = document.errors;
  if (error)
    throw badLine(
      error.linePos?.[0].line,
      error.code === "DUPLICATE_KEY" ? "repeats a name" : "is not valid JSON or YAML",
    );
  const reviver = (_: unknown, value: unknown): unknown =>
    typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : value;
  const found: unknown = document.toJS({ reviver, maxAliasCount: 100_000 }) ?? {};
  if (isPlainObject(found)) return Object.entries(found);
  throw badLine(undefined, "must have each connection under its id, as `airflow connections export` writes it");
}

/** Reads any of the three formats. */
export async function parseConnectionsFile(text: string): Promise<Map<string, StoredConnection>> {
  const lines = text.split("\n").map((line) => line.trim());
  const isEnv = ENV_LINE.test(lines.find((line) => line !== "" && !line.startsWith("#")) ?? "");
  const connections = new Map<string, StoredConnection>();
  for (const [id, given] of isEnv ? parseEnv(lines) : await parseYaml(text)) {
    if (connections.has(id)) throw badLine(undefined, `has "${id}" twice`);
    if (typeof given === "string") connections.set(id, { url: urlOfText(id, given) });
    else if (!isPlainObject(given)) throw badLine(undefined, `has neither a URL nor fields for "${id}"`);
    else {
      const description = typeof given.description === "string" ? given.description : undefined;
      connections.set(id, { url: urlOfFields(id, given), description });
    }
  }
  return connections;
}

export async function formatConnectionsFile(
  connections: readonly { id: string; url: string; description?: string | null | undefined }[],
  format: ConnectionsFormat,
): Promise<string> {
  if (format === "env") {
    const unfit = connections.find(({ id }) => ENV_LINE.exec(`${id}=`)?.[1] !== id || id.startsWith("#"));
    if (unfit)
      throw new TaskflowError("invalid", `The id "${unfit.id}" cannot stand in an env file. Use JSON or YAML.`);
    return connections.map(({ id, url }) => `${id}=${url}\n`).join("");
  }
  const all = Object.fromEntries(
    connections.map(({ id, url, description }) => [id, { ...fieldsOfUrl(id, url), description: description || null }]),
  );
  // Airflow reads YAML 1.1, in which a password such as `no` needs quotes.
  return format === "json"
    ? `${JSON.stringify(all, null, 2)}\n`
    : (await import("yaml")).stringify(all, { version: "1.1" });
}
