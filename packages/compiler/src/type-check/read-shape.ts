import {
  type Checker,
  ElementFlags,
  ObjectFlags,
  type ObjectType,
  SymbolFlags,
  type Symbol as TypeSymbol,
  type Type,
  TypeFlags,
  TypeFormatFlags,
} from "typescript/sync";
import { type Shape, unionOf, UNKNOWN } from "./shape.js";

/** The built-in objects that the XCom encoding keeps. */
const ENCODED =
  /^(?:Date|RegExp|URL|URLSearchParams|Buffer|ArrayBuffer|DataView|(?:Big)?(?:Int|Uint|Float)\d+(?:Clamped)?Array)$/;
const TEMPORAL = /^(?:Instant|Duration|ZonedDateTime|Plain(?:Date|Time|DateTime|YearMonth|MonthDay))$/;
const STREAM = /Stream|Generator|^(?:Readable|Writable|Duplex|Transform|PassThrough|Async(?:Iterable|Iterator).*)$/;
/** The key under which the SDK's `Ref<T>` holds `T`. */
const REFERENCE_KEY = /^__@value@/;
/** Generic types can unfold for ever, and some libraries' are vast. What lies beyond counts as unknown. */
const DEEPEST = 24;
const MOST_TYPES = 2000;

/** Turns the checker's types into shapes. A reference of wiring reads as the value that it stands for. */
export class ShapeReader {
  private readonly shapes = new Map<number, Shape>();
  private budget = 0;

  constructor(private readonly checker: Checker) {}

  read(type: Type): Shape {
    this.budget = MOST_TYPES;
    const shape = this.shapeOf(type, 0);
    // What is known of a type must not depend on what was read before it.
    for (const [id, { kind }] of this.shapes) if (kind !== "plain") this.shapes.delete(id);
    return shape;
  }

  private shapeOf(type: Type, depth: number): Shape {
    const known = this.shapes.get(type.id);
    if (known) return known;
    if (depth > DEEPEST || this.budget-- <= 0) return UNKNOWN;
    this.shapes.set(type.id, UNKNOWN);
    const shape = this.describe(type, (part) => this.shapeOf(part, depth + 1));
    this.shapes.set(type.id, shape);
    return shape;
  }

  private describe(type: Type, read: (part: Type) => Shape): Shape {
    const plain = (text: string): Shape => ({ kind: "plain", text });
    if (type.flags & TypeFlags.Boolean) return plain("boolean");
    if (type.flags & TypeFlags.Void) return plain("undefined");
    if (type.flags & TypeFlags.ESSymbolLike) return { kind: "live", what: "a symbol" };
    if (type.isLiteralType()) {
      return plain(typeof type.value === "bigint" ? `${type.value}n` : JSON.stringify(type.value));
    }
    if (type.isIntrinsicType()) return type.flags & TypeFlags.Any ? UNKNOWN : plain(type.intrinsicName);
    if (type.flags & TypeFlags.StringLike) return plain("string");
    if (type.flags & TypeFlags.NumberLike) return plain("number");
    if (type.isUnionType()) return unionOf(type.getTypes().map(read));
    if (type.isIntersectionType()) {
      const properties = type.getProperties();
      const referenced = this.referencedType(properties);
      if (referenced) return read(referenced);
      // A brand, as in `string & { __brand: "id" }`, exists only in the type.
      const members = type.getTypes().map(read);
      return (
        members.find((each) => each.kind !== "object" && each !== UNKNOWN) ?? this.fieldsOf(type, properties, read)
      );
    }
    return type.isObjectType() ? this.describeObject(type, read) : UNKNOWN;
  }

  private describeObject(type: ObjectType, read: (part: Type) => Shape): Shape {
    const typeArguments = (): Shape[] => (type.isTypeReference() ? this.checker.getTypeArguments(type).map(read) : []);
    if (type.isTupleType()) {
      const { elementFlags } = type.getTarget();
      const items = typeArguments().slice(0, elementFlags.length);
      const isFixed = elementFlags.every((flags) => flags & ElementFlags.Fixed);
      return isFixed ? { kind: "tuple", items } : { kind: "array", item: unionOf(items) };
    }
    const isNamed = type.objectFlags & (ObjectFlags.Reference | ObjectFlags.ClassOrInterface);
    const symbol = isNamed ? type.getSymbol() : undefined;
    const name = symbol?.name ?? "";
    if (ENCODED.test(name)) return { kind: "plain", text: name };
    if (/^(?:Readonly)?(?:Map|Set)$/.test(name)) {
      return { kind: "collection", name: name.endsWith("Map") ? "Map" : "Set", of: typeArguments() };
    }
    if (symbol && this.checker.isArrayLikeType(type)) {
      const item = type.getNumberIndexType();
      return { kind: "array", item: item ? read(item) : UNKNOWN };
    }
    // These say little of the value, which may well be an array or plain data.
    if (["Object", "Iterable", "ArrayLike"].includes(name)) return UNKNOWN;
    if (symbol && TEMPORAL.test(name) && symbol.getParent()?.name === "Temporal") return UNKNOWN;
    if (name === "Function" || type.getCallSignatures().length + type.getConstructSignatures().length > 0) {
      return { kind: "live", what: "a function" };
    }
    // A built-in class is declared as an interface and a variable.
    const isClass = symbol && symbol.flags & (SymbolFlags.Class | SymbolFlags.FunctionScopedVariable);
    const properties = type.getProperties();
    const hasMethods = properties.some((each) => each.flags & SymbolFlags.Method);
    if (hasMethods && STREAM.test(name)) return { kind: "live", what: `a stream (${name})` };
    if (isClass) return { kind: "live", what: `an instance of ${name.startsWith("__") ? "a class" : name}` };
    const referenced = this.referencedType(properties);
    return referenced ? read(referenced) : this.fieldsOf(type, properties, read);
  }

  private referencedType(properties: readonly TypeSymbol[]): Type | undefined {
    const holder = properties.find((each) => REFERENCE_KEY.test(each.escapedName as string));
    return holder && this.checker.getTypeOfSymbol(holder);
  }

  private fieldsOf(type: Type, properties: readonly TypeSymbol[], read: (part: Type) => Shape): Shape {
    const named = properties.filter((each) => !(each.escapedName as string).startsWith("__@"));
    const types = named.length > 0 ? this.checker.getTypeOfSymbol(named) : [];
    const fields = named.map(({ name, flags }, index) => ({
      name,
      optional: (flags & SymbolFlags.Optional) !== 0,
      shape: read(types[index] as Type),
    }));
    const [rest] = type.getIndexInfos();
    return { kind: "object", fields, rest: rest && read(rest.valueType) };
  }
}

const SIMPLE_WORDS =
  /"[^"\\]*"|\w+\??:|\b(?:string|number|boolean|bigint|true|false|null|undefined|void|unknown|any|never|readonly|Date|Record|\d+)\b/g;

/**
 * Whether a method's printed type shows that its result is plain data. One batch settles most of a project
 * this way, where reading a shape takes several round trips for each part.
 */
export function plainlyReturnsData(printedType: string): boolean {
  const [, result] = /^\([^()]*\) => (?:Promise<)?([^()]*)$/.exec(printedType) ?? [];
  return result !== undefined && /^[\s{}[\]<>|;,-]*$/.test(result.replaceAll(SIMPLE_WORDS, ""));
}

/** How `plainlyReturnsData` needs a type printed. */
export const IN_FULL: TypeFormatFlags = TypeFormatFlags.NoTruncation | TypeFormatFlags.InTypeAlias;
