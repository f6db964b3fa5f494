import { expect, it } from "vitest";
import { z } from "zod";
import { inPlainWords } from "./plain-words.js";

it.each<[z.ZodType, unknown, string]>([
  [z.int(), undefined, "Enter a value."],
  [z.int(), 1.5, "Enter a whole number."],
  [z.int32(), 3e9, "This is too large. Enter at most 2,147,483,647."],
  [z.number().gt(0.0001), 0, "This is too small. Enter more than 0.0001."],
  [z.number().multipleOf(5), 1, "It must be a multiple of 5."],
  [z.array(z.int()).min(2), [], "This is too short. Enter at least 2 items."],
  [z.string().length(1), "ab", "This is too long. Enter exactly 1 character."],
  [z.date().min(new Date(1000)), new Date(0), "This is too early. Enter a later date."],
  [z.email(), "a", "Enter a valid email address."],
  [z.literal(true), false, "Enter true."],
  [z.enum(["a", "b"]), "c", 'Choose one of "a", "b".'],
  [z.strictObject({}), { a: 1 }, 'There is no place for "a". Check the spelling.'],
  [z.union([z.int(), z.string()]), true, "This fits none of the allowed types. Check it against the schema."],
  [z.string().min(2, "Invalid region"), "a", "Invalid region"],
])("rewords zod's message (%#)", (schema, value, expected) => {
  expect(inPlainWords(schema.safeParse(value).error!.issues[0]!.message)).toBe(expected);
});
