import { type FieldIssue, messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson } from "@taskflow/sdk/exact-json";
import { suggest } from "@taskflow/sdk/suggest";
import type { HonoRequest } from "hono";
import type { z } from "zod";
import type { Route } from "../api/route.js";
import { inPlainWords } from "../client/plain-words.js";

function check(schema: z.ZodObject, input: unknown, what: string): Record<string, unknown> {
  const result = schema.safeParse(input, { error: listKnownFields });
  if (result.success) return result.data;
  // Zod may refuse one field twice, and its last bound is the narrowest.
  const messages = new Map<string, string>();
  for (const issue of result.error.issues) {
    if (issue.code !== "unrecognized_keys") messages.set(issue.path.join(".") || what, inPlainWords(issue.message));
    else
      for (const key of issue.keys)
        messages.set(
          [...issue.path, key].join("."),
          `Unknown field. ${suggest(key, issue.message.match(/\S+/g) ?? [])}`,
        );
  }
  const issues = [...messages].map(([field, message]): FieldIssue => ({ field, message }));
  throw new TaskflowError("invalid", issues.map(({ field, message }) => `${field}: ${message}`).join("\n"), issues);
}

/** Makes the message about unknown fields a list of the known ones, since a finished issue does not name its schema. */
function listKnownFields({ code, inst }: z.core.$ZodRawIssue): string | undefined {
  return code === "unrecognized_keys" ? Object.keys((inst as z.ZodObject).shape).join(" ") : undefined;
}

/** A body is JSON whatever its content type says, so a plain `curl -d` works. No body is `{}`. */
function parseBody(text: string): unknown {
  try {
    return text.trim() === "" ? {} : parseExactJson(text);
  } catch (error) {
    throw new TaskflowError("invalid", `The request's body is not JSON: ${messageOf(error)}`);
  }
}

/** A request's path parameters, query and body, checked and as one object. */
export function readInput(route: Route, request: HonoRequest, body: string): Record<string, unknown> {
  // PostgreSQL cannot compare text that holds one.
  if (request.url.includes("%00")) throw new TaskflowError("invalid", "The URL holds a NUL character.");
  return {
    ...(route.query && check(route.query, request.query(), "query")),
    ...(route.body && check(route.body, parseBody(body), "body")),
    ...(request.param() as Record<string, string>),
  };
}
