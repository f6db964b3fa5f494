/** Checks a value that a person gave as JSON against the type of a task's parameter. */
import { invalidField } from "@taskflow/sdk/errors";
import { membersOf, printAccess, printShape, type Shape } from "@taskflow/sdk/shape";
import { reviveDates } from "./json-schema.js";

type Fit = { value: unknown } | { field: string; wanted: Shape };

const isRecord = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]";

/** Gives the result with the dates, bigints, sets and maps that JSON could not hold. Throws if it does not fit. */
export function fitResult(result: unknown, shape: Shape, reader: string): unknown {
  const found = fit(result, shape, "result");
  if ("value" in found) return found.value;
  const message = `"${reader}" reads this result, and needs ${found.field} to be ${printShape(found.wanted)}. Nothing was marked.`;
  throw invalidField("result", message);
}

function fit(value: unknown, shape: Shape, field: string): Fit {
  const misfit = { field, wanted: shape };
  const each = (items: unknown[], shapeAt: (index: number) => Shape, make = (all: unknown[]): unknown => all): Fit => {
    const fits = items.map((item, index) => fit(item, shapeAt(index), `${field}[${index}]`));
    return fits.find((one) => "field" in one) ?? { value: make(fits.map((one) => "value" in one && one.value)) };
  };
  switch (shape.kind) {
    case "live":
      return { value };
    case "plain":
      return fitPlain(value, shape.text) ?? misfit;
    case "union": {
      const fits = membersOf(shape).map((member) => fit(value, member, field));
      const deeper = fits.filter((one) => "field" in one && one.field !== field);
      const asGiven = fits.find((one) => "value" in one && one.value === value);
      return asGiven ?? fits.find((one) => "value" in one) ?? (deeper.length === 1 ? deeper[0]! : misfit);
    }
    case "array":
      return Array.isArray(value) ? each(value, () => shape.item) : misfit;
    case "tuple":
      return Array.isArray(value) && value.length === shape.items.length
        ? each(value, (at) => shape.items[at]!)
        : misfit;
    case "collection": {
      const items = isRecord(value) && shape.name === "Map" ? Object.entries(value) : value;
      if (!Array.isArray(items) && !(items instanceof Map) && !(items instanceof Set)) return misfit;
      if (shape.name === "Set")
        return each(
          [...items],
          () => shape.of[0]!,
          (all) => new Set(all),
        );
      return each(
        [...items],
        () => ({ kind: "tuple", items: shape.of }),
        (all) => new Map(all as [unknown, unknown][]),
      );
    }
    case "object": {
      if (!isRecord(value)) return shape.fields.length === 0 && !shape.rest && value != null ? { value } : misfit;
      const entries = new Map(Object.entries(value));
      for (const name of new Set([...shape.fields.map((one) => one.name), ...entries.keys()])) {
        const declared = shape.fields.find((one) => one.name === name);
        const wanted = declared?.shape ?? shape.rest;
        if (!wanted || (declared?.optional && !entries.has(name))) continue;
        const found = fit(entries.get(name), wanted, field + printAccess(name));
        if ("field" in found) return found;
        if (entries.has(name)) entries.set(name, found.value);
      }
      return { value: Object.fromEntries(entries) };
    }
  }
}

function fitPlain(given: unknown, text: string): Fit | undefined {
  let value = given;
  if (text === "Date") value = reviveDates(given, { "x-date": {} });
  if (/^(bigint|-?\d+n)$/.test(text) && Number.isInteger(given)) value = BigInt(given as number);
  if (text === "URL" && typeof given === "string" && URL.canParse(given)) value = new URL(given);
  const names =
    typeof value === "object" && value !== null
      ? ["object", value.constructor?.name]
      : [value === null ? "null" : typeof value, typeof value === "bigint" ? `${value}n` : JSON.stringify(value)];
  return text === "unknown" || names.includes(text) ? { value } : undefined;
}
