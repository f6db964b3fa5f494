import {
  type APIRequestGenerator,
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
import { type Shape, unionOf, UNKNOWN } from "@taskflow/sdk/shape";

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

/** Work that puts questions to the checker. `API.batch` runs many at once, with one round trip for a question of each. */
export type Asking<Result> = APIRequestGenerator<Result>;

/** Turns one of the checker's types into a shape. A reference of wiring reads as the value that it stands for. */
export function readShape(checker: Checker, type: Type): Asking<Shape> {
  return new ShapeReader(checker).read(type);
}

/** It serves one type only, since what is known of a type must not depend on what was read before it. */
class ShapeReader {
  private readonly shapes = new Map<number, Shape>();
  private budget = MOST_TYPES;
  private depth = 0;

  constructor(private readonly checker: Checker) {}

  *read(type: Type): Asking<Shape> {
    const known = this.shapes.get(type.id);
    if (known) return known;
    if (this.depth > DEEPEST || this.budget-- <= 0) return UNKNOWN;
    this.shapes.set(type.id, UNKNOWN);
    this.depth++;
    const shape = yield* this.describe(type);
    this.depth--;
    this.shapes.set(type.id, shape);
    return shape;
  }

  private *readEach(types: readonly Type[]): Asking<Shape[]> {
    const shapes: Shape[] = [];
    for (const type of types) shapes.push(yield* this.read(type));
    return shapes;
  }

  private *describe(type: Type): Asking<Shape> {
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
    if (type.isUnionType()) return unionOf(yield* this.readEach(yield* type.getTypes.gen()));
    if (type.isIntersectionType()) {
      const properties = yield* type.getProperties.gen();
      const referenced = yield* this.referenced(properties);
      if (referenced) return referenced;
      // A brand, as in `string & { __brand: "id" }`, exists only in the type.
      const members = yield* this.readEach(yield* type.getTypes.gen());
      const branded = members.find((each) => each.kind !== "object" && each !== UNKNOWN);
      return branded ?? (yield* this.fieldsOf(type, properties));
    }
    return type.isObjectType() ? yield* this.describeObject(type) : UNKNOWN;
  }

  private *describeObject(type: ObjectType): Asking<Shape> {
    if (type.isTupleType()) {
      const { elementFlags } = yield* type.getTarget.gen();
      const items = (yield* this.typeArguments(type)).slice(0, elementFlags.length);
      const isFixed = elementFlags.every((flags) => flags & ElementFlags.Fixed);
      return isFixed ? { kind: "tuple", items } : { kind: "array", item: unionOf(items) };
    }
    const isNamed = type.objectFlags & (ObjectFlags.Reference | ObjectFlags.ClassOrInterface);
    const symbol = isNamed ? yield* type.getSymbol.gen() : undefined;
    const name = symbol?.name ?? "";
    if (ENCODED.test(name)) return { kind: "plain", text: name };
    if (/^(?:Readonly)?(?:Map|Set)$/.test(name)) {
      return { kind: "collection", name: name.endsWith("Map") ? "Map" : "Set", of: yield* this.typeArguments(type) };
    }
    if (symbol && (yield* this.checker.isArrayLikeType.gen(type))) {
      const item = yield* type.getNumberIndexType.gen();
      return { kind: "array", item: item ? yield* this.read(item) : UNKNOWN };
    }
    // These say little of the value, which may well be an array or plain data.
    if (["Object", "Iterable", "ArrayLike"].includes(name)) return UNKNOWN;
    if (symbol && TEMPORAL.test(name) && (yield* symbol.getParent.gen())?.name === "Temporal") return UNKNOWN;
    if (name === "Function" || (yield* isCallable(type))) return { kind: "live", what: "a function" };
    // A built-in class is declared as an interface and a variable.
    const isClass = symbol && symbol.flags & (SymbolFlags.Class | SymbolFlags.FunctionScopedVariable);
    const properties = yield* type.getProperties.gen();
    const hasMethods = properties.some((each) => each.flags & SymbolFlags.Method);
    if (hasMethods && STREAM.test(name)) return { kind: "live", what: `a stream (${name})` };
    if (isClass) return { kind: "live", what: `an instance of ${name.startsWith("__") ? "a class" : name}` };
    return (yield* this.referenced(properties)) ?? (yield* this.fieldsOf(type, properties));
  }

  private *typeArguments(type: ObjectType): Asking<Shape[]> {
    return type.isTypeReference() ? yield* this.readEach(yield* this.checker.getTypeArguments.gen(type)) : [];
  }

  private *referenced(properties: readonly TypeSymbol[]): Asking<Shape | undefined> {
    const holder = properties.find((each) => REFERENCE_KEY.test(each.escapedName as string));
    return holder && (yield* this.read(yield* this.checker.getTypeOfSymbol.gen(holder)));
  }

  private *fieldsOf(type: Type, properties: readonly TypeSymbol[]): Asking<Shape> {
    const named = properties.filter((each) => !(each.escapedName as string).startsWith("__@"));
    const shapes = named.length > 0 ? yield* this.readEach(yield* this.checker.getTypeOfSymbol.gen(named)) : [];
    const fields = named.map(({ name, flags }, index) => ({
      name,
      optional: (flags & SymbolFlags.Optional) !== 0,
      shape: shapes[index] as Shape,
    }));
    const [rest] = yield* type.getIndexInfos.gen();
    return { kind: "object", fields, rest: rest && (yield* this.read(rest.valueType)) };
  }
}

function* isCallable(type: ObjectType): Asking<boolean> {
  if (type.objectFlags & ObjectFlags.ObjectLiteral) return false;
  return (yield* type.getCallSignatures.gen()).length + (yield* type.getConstructSignatures.gen()).length > 0;
}

const SIMPLE_WORDS =
  /"[^"\\]*"|\w+\??:|\b(?:string|number|boolean|bigint|true|false|null|undefined|void|unknown|any|never|readonly|Date|Record|\d+)\b/g;

/**
 * Whether a method's printed type shows that its result is plain data. One question settles most methods
 * this way, where reading a shape takes several for each part.
 */
export function plainlyReturnsData(printedType: string): boolean {
  const [, result] = /^\([^()]*\) => (?:Promise<)?([^()]*)$/.exec(printedType) ?? [];
  return result !== undefined && /^[\s{}[\]<>|;,-]*$/.test(result.replaceAll(SIMPLE_WORDS, ""));
}

/** How `plainlyReturnsData` needs a type printed. */
export const IN_FULL: TypeFormatFlags = TypeFormatFlags.NoTruncation | TypeFormatFlags.InTypeAlias;
