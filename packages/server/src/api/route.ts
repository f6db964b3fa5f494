/** What describes an operation, and the pieces that the route tables share. */
import { parseDate } from "@taskflow/sdk/parse-date";
import type { Role } from "@taskflow/sdk/roles";
import { z } from "zod";

export interface Route {
  method: "get" | "post" | "put" | "delete";
  /** Below `/api/v1`, with `{name}` for each parameter. */
  path: string;
  summary: string;
  /** The least role that may call it, for each DAG, run or backfill that the input names. `anyone` needs no token. */
  permission: Role | "anyone";
  /**
   * The handler keeps to the call's `scope`. A caller whose grant has tags may use only such routes, and those with a
   * DAG, a run or a backfill in their path.
   */
  scoped?: true;
  query?: z.ZodObject;
  body?: z.ZodObject;
  response: z.ZodType;
  /** Default: 200. */
  status?: 201;
  /** The response is a stream of server-sent events, each with a `response` as its data, or plain text. */
  stream?: "events" | "text";
  /** The body may be far larger than others. */
  largeBody?: true;
}

const WRONG_DATE = "Expected an ISO date, such as 2026-01-31 or 2026-01-31T06:00:00Z";

export const whole = z.coerce.number<number>().int().nonnegative();
export const flag = z.stringbool();
export const date = z
  .string(WRONG_DATE)
  .refine((text) => parseDate(text) !== undefined, WRONG_DATE)
  .describe(
    "An ISO date, such as `2026-01-31` or `2026-01-31T06:00Z`. Without an offset, it is in the DAG's time zone.",
  );

export const paging = {
  limit: whole.min(1).max(1000).optional().describe("Default: 50."),
  cursor: z.string().optional().describe("The `next` of the page before."),
};

export const map = z
  .string()
  .regex(/^(\d{1,9}(\.\d{1,9})*)?$/, "Expected a map index, such as 3 or 3.1")
  .optional()
  .describe("A map index, with dots between its levels: `3.1`.");

export const format = z
  .enum(["json", "encoded"])
  .optional()
  .describe("`encoded` gives the value as devalue text, which keeps dates, maps, sets, bigints and bytes.");

/** The field of a body that guards a change against writing over someone else's. */
export function expecting<Shape extends z.ZodRawShape>(
  seen: Shape,
): z.ZodOptional<z.ZodNullable<z.ZodObject<{ [Name in keyof Shape]: z.ZodOptional<Shape[Name]> }>>> {
  return z
    .strictObject(seen)
    .partial()
    .nullable()
    .optional()
    .describe("Refuses with 409 unless these fields are still so or, with null, unless the name is free.");
}

export const Done = z.object({ ok: z.literal(true) });

/** The schema of a list that is always sent whole. */
export function listOf<Item>(item: z.ZodType<Item>): z.ZodType<{ items: Item[] }> {
  return z.object({ items: z.array(item) });
}

export const idempotencyKey = z
  .string()
  .min(1)
  .max(200)
  .refine((key) => !/\p{Cc}/u.test(key), "Expected no control characters")
  .optional();
