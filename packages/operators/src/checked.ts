import { TaskflowError } from "@taskflow/sdk/errors";
import type { Parsed, Schema } from "@taskflow/sdk/schema";

const ISSUES_SHOWN = 5;

/** The data as the schema parses it. `what` starts the error, and `root` each field's name in it. */
export async function checked<S extends Schema>(
  schema: S,
  data: unknown,
  what: string,
  root: string,
): Promise<Parsed<S>> {
  const result = await schema.safeParseAsync(data);
  if (result.success) return result.data;
  const { issues } = result.error;
  const fields = issues
    .slice(0, ISSUES_SHOWN)
    .map(({ path, message }) => ({ field: [root, ...path.map(String)].join("."), message }));
  const more = issues.length > ISSUES_SHOWN ? `\n  and ${issues.length - ISSUES_SHOWN} more` : "";
  const list = fields.map(({ field, message }) => `\n  ${field}: ${message}`).join("");
  throw new TaskflowError("failed", `${what} does not fit its schema:${list}${more}`, fields);
}
