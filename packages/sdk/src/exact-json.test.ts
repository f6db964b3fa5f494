import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExactJson, stringifyExactJson } from "./exact-json.js";

test.each([
  ["1234567890123456789", 1234567890123456789n],
  ["[9007199254740991, 9007199254740992, -9007199254740993]", [2 ** 53 - 1, 2n ** 53n, -(2n ** 53n) - 1n]],
  ["[0.12345678901234567890, 12345678901234567890.5, 1e21]", [0.12345678901234568, 12345678901234567000, 1e21]],
  ["[1e-0000000000000000001, 10000000000000000000e0]", [0.1, 1e19]],
  [
    '{"12345678901234567890":"\\\\","a":"\\" 12345678901234567890","b":12345678901234567890}',
    { "12345678901234567890": "\\", a: '" 12345678901234567890', b: 12345678901234567890n },
  ],
  ['{"a":12345678901234567890,"a":"x"}', { a: "x" }],
])("reads %s", (text, value) => {
  expect(parseExactJson(text)).toStrictEqual(value);
});

test("refuses what JSON.parse refuses, and treats __proto__ as a field", () => {
  for (const text of ["{12345678901234567890:1}", "012345678901234567890", '"12345678901234567890']) {
    expect(() => parseExactJson(text)).toThrow(SyntaxError);
  }
  const text = '{"__proto__":12345678901234567890}';
  expect(stringifyExactJson(parseExactJson(text))).toBe(text);
});

test("any JSON with long integers comes back as it was", () => {
  const long = fc.bigInt().filter((integer) => !Number.isSafeInteger(Number(integer)));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      long,
      long.map(String),
      fc.string(),
      fc.maxSafeInteger(),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(fc.string(), tie("value"), { maxKeys: 3 }),
    ),
  }));
  fc.assert(
    fc.property(value, (each) => {
      expect(parseExactJson(stringifyExactJson(each, null, 1))).toEqual(each);
    }),
    { seed: 1, numRuns: 200 },
  );
});
