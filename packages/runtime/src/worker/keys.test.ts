import { expect, it } from "vitest";
import { checkKey } from "./keys.js";

it("refuses the keys that a store would change, and says why", () => {
  for (const key of ["a\0", "\ud800", "😀".slice(1)]) expect(() => checkKey(key, "A key")).toThrow("NUL or half");
  for (const key of ["", "k".repeat(513)]) expect(() => checkKey(key, "A key")).toThrow("1 to 512");
  expect(() => checkKey("é 😀", "A key")).not.toThrow();
});
