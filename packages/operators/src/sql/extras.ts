import { parseConnection, type Connection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";

/** Airflow exports the extras as JSON in `__extra__` if any is not text. This makes each an extra of its own. */
export function withPlainExtras(connection: Connection): Connection {
  const { __extra__: packed, ...plain } = connection.extra;
  if (packed === undefined) return connection;
  const pairs = unpack(connection.id, packed)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)] as const);
  const query = new URLSearchParams({ ...Object.fromEntries(pairs), ...plain }).toString();
  return parseConnection(connection.id, `${connection.url.replace(/\?.*/s, "")}?${query}`);
}

function unpack(id: string, packed: string): [string, unknown][] {
  try {
    if (packed.trimStart().startsWith("{")) return Object.entries(JSON.parse(packed) as object);
  } catch {
    // The parser's message would show a piece of the text, which may be a secret.
  }
  throw new TaskflowError("invalid", `The __extra__ of connection "${id}" must be a JSON object.`);
}
