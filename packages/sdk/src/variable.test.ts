import { describe, expect, it } from "vitest";
import { z } from "zod";
import { enterTask } from "../../../test/support/task-scope.js";
import { variable } from "./variable.js";

describe("variable", () => {
  it("gives back what was set", async () => {
    enterTask();
    for (const value of ["007", "", 7, 0, false, null, { a: [1] }, { id: 1234567890123456789n }]) {
      await variable.set("v", value);
      expect(await variable.get("v")).toEqual(value);
    }
  });

  it("never rounds a long integer to fit a schema", async () => {
    enterTask({ variables: { id: "1234567890123456789", large: "100000000000000000000" } });
    expect(await variable.get("id", z.bigint())).toBe(1234567890123456789n);
    await expect(variable.get("id", z.number())).rejects.toThrow("bigint");
    expect(await variable.get("large", z.number())).toBe(1e20);
  });

  it("refuses a value that JSON would change", async () => {
    enterTask();
    class Sealed {
      readonly #text = "a";
      toString(): string {
        return this.#text;
      }
    }
    await variable.set("v", new (class Filter {})());
    for (const value of [undefined, NaN, { a: new Map() }, new Error("x"), /a/, new Sealed()])
      await expect(variable.set("v", value)).rejects.toThrow("JSON");
  });

  it("lets a schema read text as JSON, give a default and name a wrong field", async () => {
    enterTask({ variables: { limits: '{"max": 5}', code: "7", bad: '{"max": "x"}' } });
    const Limits = z.object({ max: z.number() });
    expect(await variable.get("limits", Limits)).toEqual({ max: 5 });
    expect(await variable.get("code", z.string())).toBe("7");
    expect(await variable.get("code", z.number())).toBe(7);
    expect(await variable.get("none", Limits.default({ max: 3 }))).toEqual({ max: 3 });
    await expect(variable.get("bad", Limits.default({ max: 3 }))).rejects.toThrow("bad.max");
    await expect(variable.get("none", Limits)).rejects.toThrow("TASKFLOW_VAR_NONE");
    await expect(variable.get("none", z.coerce.string())).rejects.toThrow("is not set");
    await expect(variable.get("none")).rejects.toThrow("is not set");
  });
});
