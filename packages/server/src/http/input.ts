import { type FieldIssue, messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson } from "@taskflow/sdk/exact-json";
import { suggest } from "@taskflow/sdk/suggest";
import type { HonoRequest } from "hono";
import type { z } from "zod";
import type { Route } from "../api/route.js";

function check(schema: z.ZodObject, input: unknown, what: string): Record<string, unknown> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const issues = result.error.issues.flatMap((issue): FieldIssue[] =>
    issue.code === "unrecognized_keys"
      ? issue.keys.map((field) => ({ field, message: `Unknown field. ${suggest(field, Object.keys(schema.shape))}` }))
      : [{ field: issue.path.join(".") || what, message: issue.message }],
  );
  const text = issues.map(({ field, message }) => `${field}: ${message}`).join("; ");
  throw new TaskflowError("invalid", `The request's ${what} is wrong. ${text}`, issues);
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
