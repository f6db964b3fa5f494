import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Masker } from "./mask.js";
import { LogWriter } from "./writer.js";

function maskerOf(...secrets: string[]) {
  const masker = new Masker();
  for (const secret of secrets) masker.add(secret);
  return masker;
}

function streamed(masker: Masker, chunks: Buffer[]) {
  const parts: Buffer[] = [];
  const writer = new LogWriter(masker, Infinity, (bytes) => parts.push(bytes));
  for (const chunk of chunks) writer.write(chunk);
  const beforeEnd = Buffer.concat(parts).toString();
  writer.end();
  return { beforeEnd, text: Buffer.concat(parts).toString() };
}

test("masks a secret as JSON and URLs write it, and each line of a long one", () => {
  const masker = maskerOf('p"ss wörd', "-----BEGIN KEY-----\r\nMIIEvQIBADANBg\r\n");
  expect(masker.mask(`${JSON.stringify({ a: 'p"ss wörd' })} ?p=${encodeURIComponent('p"ss wörd')}`)).toBe(
    '{"a":"***"} ?p=***',
  );
  expect(masker.mask("  > MIIEvQIBADANBg")).toBe("  > ***");
});

test.each([
  ["tojson", String.raw`a\u0027\"\u00e9/\\\u0026!`],
  ["escape", String.raw`a&#39;&#34;é/\&amp;!`],
  ["urlencode", "a%27%22%C3%A9/%5C%26%21"],
  ["bytes", String.raw`a\'"\xc3\xa9/\\&!`],
  ["export -p", String.raw`a'\"é/\\&!`],
  ["printf %q", String.raw`a\'\"é/\\\&\!`],
  ["SQL", String.raw`a''"é/\&!`],
])("masks a secret in the form that %s gives it", (_form, printed) => {
  expect(maskerOf(String.raw`a'"é/\&!`).mask(`<${printed}>`)).toBe("<***>");
});

test("masks a secret with quotes and escapes however it is printed", () => {
  const unit = fc.constantFrom("k", '"', "'", "`", "\\", "é", "\t", " ", "\x01", "😀");
  const property = fc.property(fc.string({ unit, maxLength: 6 }), fc.string({ unit }), (middle, beside) => {
    const secret = `Q${middle}QZ`;
    const printed = [
      inspect({ a: beside + secret }),
      JSON.stringify(JSON.stringify(secret)),
      new URLSearchParams({ secret }).toString(),
    ].join();
    expect(streamed(maskerOf(secret), [Buffer.from(printed)]).text).not.toContain("Q");
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("masks each of many secrets that start alike", () => {
  const secrets = Array.from({ length: 5000 }, (_, index) => `key-${index}`);
  expect(maskerOf(...secrets).mask(`key-x ${secrets.join(" ")}`)).toBe(`key-x${" ***".repeat(5000)}`);
});

test("masks a long secret that console.log cuts short", () => {
  const secret = Array.from({ length: 5000 }, (_, index) => index).join("x");
  expect(maskerOf(secret).mask(inspect({ secret })).replaceAll("*", "").length).toBeLessThan(100);
});

test("leaves no part of secrets that overlap", () => {
  expect(maskerOf("abcd", "cdef", "bcd").mask("_abcdef_")).toBe("_***_");
});

test("ignores a secret too short to hide", () => {
  expect(maskerOf("", "a", "  \n ").mask("a cat  \n ")).toBe("a cat  \n ");
});

test("holds back only what could begin a secret", () => {
  expect(streamed(maskerOf("hunter2"), [Buffer.from("done\nhunt")])).toEqual({
    beforeEnd: "done\n",
    text: "done\nhunt",
  });
});

test("gives the same text however the bytes are split", () => {
  const textOf = (minLength: number, maxLength: number) =>
    fc.string({ unit: fc.constantFrom("a", "b", "é"), minLength, maxLength });
  const cases = fc.tuple(fc.array(textOf(3, 6), { maxLength: 3 }), textOf(0, 40), fc.array(fc.nat(60)));
  const property = fc.property(cases, ([secrets, text, cuts]) => {
    const [masker, bytes] = [maskerOf(...secrets), Buffer.from(text)];
    const edges = [0, ...cuts.toSorted((a, b) => a - b)];
    const chunks = edges.map((edge, index) => bytes.subarray(edge, edges[index + 1]));
    expect(streamed(masker, chunks).text).toBe(masker.mask(text));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("follows a changed list of secrets, and leaves a masker in use with those it had", () => {
  const text = "first-secret second-secret third-secret";
  const grown = maskerOf("first-secret").withOnly(["first-secret", "second-secret"]);
  const changed = grown.withOnly(["second-secret", "third-secret"]);
  expect([grown.mask(text), changed.mask(text)]).toEqual(["*** *** third-secret", "first-secret *** ***"]);
});
