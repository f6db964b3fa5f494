import { parse, stringify } from "devalue";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodePlain } from "./encode-plain.js";

test("whatever it encodes reads back as from devalue's own encoding", () => {
  const kinds = { withDate: true, withBigInt: true, withMap: true, withNullPrototype: true, withSparseArray: true };
  let encoded = 0;
  fc.assert(
    fc.property(fc.anything({ ...kinds, stringUnit: "binary", maxKeys: 3 }), (value) => {
      const text = encodePlain(value);
      if (text === undefined) return;
      encoded++;
      expect(parse(text)).toStrictEqual(parse(stringify(value)));
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(encoded).toBeGreaterThan(200);
});

test("shared objects and cycles survive", () => {
  const shared = { at: new Date(0), gone: undefined, all: [] as unknown[] };
  shared.all.push(shared, shared.at);
  const copy = parse(encodePlain(shared)!) as typeof shared;
  expect(copy).toStrictEqual(shared);
  expect(copy.all[0]).toBe(copy);
  expect(copy.all[1]).toBe(copy.at);
});

test.each([[-0], [NaN], [new Date(NaN)], [{ [Symbol()]: 1 }], [JSON.parse('{"__proto__":1}')], [{ save() {} }]])(
  "leaves %o to devalue",
  (value) => expect(encodePlain([value])).toBeUndefined(),
);
