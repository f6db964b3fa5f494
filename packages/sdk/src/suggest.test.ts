import { expect, test } from "vitest";
import { suggest } from "./suggest.js";

test.each([
  ["lod", ["load", "extract"], 'Did you mean "load"?'],
  ["load", ["orders.load", "users.load", "lead"], 'Did you mean "orders.load" or "users.load"?'],
  ["Berlin", ["Europe/Berlin", "Europe/Dublin"], 'Did you mean "Europe/Berlin"?'],
  ["publish", ["load", "extract"], "Expected one of: load, extract."],
  ["load", [], "There are none."],
])("%s among %j", (name, known, sentence) => {
  expect(suggest(name, known)).toBe(sentence);
});
