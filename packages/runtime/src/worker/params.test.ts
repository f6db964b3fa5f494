import { encode } from "@taskflow/sdk/codec";
import type { Expr } from "@taskflow/sdk/manifest";
import { expect, test } from "vitest";
import { paramsRead } from "./params.js";

const PARAMS = { user: "kk", files: ["a", "b"], limits: { max: 3 } };
const field = (key: string): Expr => ({ kind: "field", of: { kind: "params" }, key });

test("decodes only the fields that the arguments and their inputs name", () => {
  const inputs = [{ expr: field("limits"), inputs: [] }];
  const args: Expr[] = [{ kind: "array", items: [field("user"), field("absent")] }];
  expect(paramsRead(encode(PARAMS), args, inputs)).toEqual({ user: "kk", limits: { max: 3 } });
  expect(paramsRead(encode(PARAMS), [{ kind: "item", of: "t" }], ["[1]"])).toBeUndefined();
  expect(paramsRead(encode(PARAMS), [field("user"), { kind: "params" }], [])).toEqual(PARAMS);
});

test("keeps one attempt's changes from the next", () => {
  const read = () => paramsRead(encode(PARAMS), [field("files")], []) as typeof PARAMS;
  read().files.pop();
  expect(read().files).toEqual(["a", "b"]);
});
