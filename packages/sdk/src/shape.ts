/** A TypeScript type as plain data, with every name resolved. It may share parts, but has no cycles. */
export type Shape =
  /** A primitive, a literal or a built-in that crosses XCom, such as `Date`; or `unknown` where a type recurs. */
  | { kind: "plain"; text: string }
  | { kind: "union"; members: Shape[] }
  | { kind: "array"; item: Shape }
  | { kind: "tuple"; items: Shape[] }
  | { kind: "collection"; name: "Map" | "Set"; of: Shape[] }
  | { kind: "object"; fields: Field[]; rest?: Shape | undefined }
  /** What cannot cross XCom. `what` reads as "a function". */
  | { kind: "live"; what: string };

export interface Field {
  name: string;
  optional: boolean;
  shape: Shape;
}

export const UNKNOWN: Shape = { kind: "plain", text: "unknown" };

/** Any of these, without repeats. */
export function unionOf(shapes: readonly Shape[]): Shape {
  const flat = shapes.flatMap(membersOf);
  const members = [...new Map(flat.map((each) => [each.kind === "plain" ? each.text : each, each])).values()];
  if (members.length === 0) return { kind: "plain", text: "never" };
  return members.length === 1 && members[0] ? members[0] : { kind: "union", members };
}

export function membersOf(shape: Shape): Shape[] {
  return shape.kind === "union" ? shape.members : [shape];
}

/** A key as it is written in a type or an object. */
export function printKey(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
}

/** What follows a value's name to reach this field of it. */
export function printAccess(name: string): string {
  return printKey(name) === name ? `.${name}` : `[${/^\d+$/.test(name) ? name : JSON.stringify(name)}]`;
}

/** Below this depth a type is printed as `unknown`, since shared parts would be spelt out again and again. */
const DEEPEST_PRINTED = 10;

/** TypeScript for the shape, on one line, that needs no imports. */
export function printShape(shape: Shape, depth = 0): string {
  if (depth > DEEPEST_PRINTED) return "unknown";
  const print = (part: Shape): string => printShape(part, depth + 1);
  switch (shape.kind) {
    case "plain":
      return shape.text;
    case "live":
      return "unknown";
    case "union":
      return [...new Set(shape.members.map((member) => printShape(member, depth)))].join(" | ");
    case "array":
      return shape.item.kind === "union" ? `(${print(shape.item)})[]` : `${print(shape.item)}[]`;
    case "tuple":
      return `[${shape.items.map(print).join(", ")}]`;
    case "collection":
      return `${shape.name}<${shape.of.map(print).join(", ")}>`;
    case "object": {
      const { fields, rest } = shape;
      if (fields.length === 0) return `Record<string, ${rest ? print(rest) : "never"}>`;
      const parts = fields.map((each) => `${printKey(each.name)}${each.optional ? "?" : ""}: ${print(each.shape)}`);
      return `{ ${[...parts, ...(rest ? ["[key: string]: unknown"] : [])].join("; ")} }`;
    }
  }
}
