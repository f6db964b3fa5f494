/** The built-ins that build-time code may call: all are pure, and none depends on the machine's locale or time zone. */
import { chainOf } from "./properties.js";
import { unknownAt, type CauseKind, type Unknown } from "./unknown.js";

/**
 * How a built-in uses its receiver or an argument, which says how much of it must be known.
 *
 * - `v` stores it, so it may be unknown. `k` compares it, so it must be known, but may be a reference.
 * - `o` reads an object's own properties. `e` also compares its elements; `n` does so for nested lists too.
 * - `t` turns it into text or a number, all the way down. `j` copies it all the way down, dates included.
 * - `f` calls it and stores the result. `p` tests the result, `m` flattens it and `c` turns it into text or a number.
 */
export type Use = "v" | "k" | "o" | "e" | "n" | "t" | "j" | "f" | "p" | "m" | "c";

/** Which of the objects that went in can come out. */
export type Yield = "nothing" | "element" | "target" | "copy" | "mapped" | "prototype" | "anything";

export interface Builtin {
  self: Use;
  /** By position; the last holds for the rest. */
  args: Use[];
  yields: Yield;
  writes?: "self" | "first" | undefined;
}

const BUILTINS = new WeakMap<object, Builtin>();
const METHODS = new Map<string, Builtin>();
const OBJECTS = new WeakSet<object>();

/**
 * Lets build-time code call these functions of `holder`. `uses` is the receiver's use, a colon, then the arguments'.
 * A name that this Node.js lacks is left out.
 */
function list(
  holder: object,
  names: string,
  uses: string,
  yields: Yield = "nothing",
  writes?: Builtin["writes"],
): void {
  const [self, , ...args] = uses.split("") as Use[];
  const builtin = { self: self!, args, yields, writes };
  if (holder !== globalThis) protectBuiltins([holder]);
  for (const name of names.split(" ")) {
    const fn: unknown = Reflect.get(holder, name === "@@iterator" ? Symbol.iterator : name);
    if (typeof fn !== "function") continue;
    BUILTINS.set(fn, builtin);
    const isCollection = holder === Array.prototype || holder === Map.prototype || holder === Set.prototype;
    if (isCollection && !METHODS.has(name)) METHODS.set(name, builtin);
  }
}

export { list as allowBuiltins };

/** Counts these objects and their prototypes among the built-ins, which build-time code may not change. */
export function protectBuiltins(objects: object[]): void {
  for (const object of objects.flatMap(chainOf)) OBJECTS.add(object);
}

const array = Array.prototype;
list(array, "at", "o:t", "element");
list(array, "find findLast", "o:pv", "element");
list(array, "findIndex findLastIndex some every", "o:pv");
list(array, "filter", "o:pv", "copy");
list(array, "forEach", "o:fv");
list(array, "map", "o:fv", "mapped");
list(array, "flatMap", "o:mv", "anything");
list(array, "reduce reduceRight", "o:fv", "anything");
list(array, "includes indexOf lastIndexOf", "e:kt");
list(array, "join toString", "t:t");
list(array, "slice toReversed values", "o:t", "copy");
list(array, "keys", "o:t");
list(array, "entries", "o:t", "anything");
list(array, "concat", "o:k", "copy");
list(array, "flat", "n:t", "anything");
list(array, "with", "o:tv", "copy");
list(array, "toSpliced", "o:ttv", "copy");
list(array, "toSorted", "e:c", "copy");
list(array, "push unshift", "o:v", "nothing", "self");
list(array, "pop shift", "o:v", "element", "self");
list(array, "splice", "o:ttv", "copy", "self");
list(array, "fill", "o:vt", "target", "self");
list(array, "reverse copyWithin", "o:t", "target", "self");
list(array, "sort", "e:c", "target", "self");
list(Array, "isArray", "v:k");
list(Array, "of", "v:v", "copy");
list(Array, "from", "v:ofv", "anything");

for (const { prototype } of [Map, Set]) {
  list(prototype, "has", "o:k");
  list(prototype, "get", "o:k", "element");
  list(prototype, "keys values entries", "o:v", "anything");
  list(prototype, "forEach", "o:fv");
  list(prototype, "set add", "o:kv", "target", "self");
  list(prototype, "delete clear", "o:k", "nothing", "self");
  list(prototype, "union intersection difference symmetricDifference", "o:e", "copy");
  list(prototype, "isSubsetOf isSupersetOf isDisjointFrom", "o:e");
}
list(Map, "groupBy", "v:om", "anything");
for (const iterator of [
  [].values(),
  new Map().values(),
  new Set().values(),
  ""[Symbol.iterator](),
  "".matchAll(/x/g),
]) {
  list(Object.getPrototypeOf(iterator) as object, "next @@iterator", "o:v", "anything", "self");
}

list(Object, "keys getOwnPropertyNames getOwnPropertySymbols isFrozen isSealed isExtensible", "v:o");
list(Object, "hasOwn", "v:ot");
list(Object, "is", "v:o");
list(Object, "values", "v:o", "copy");
list(Object, "getPrototypeOf", "v:o", "prototype");
list(Object, "getOwnPropertyDescriptor", "v:ot", "anything");
list(Object, "defineProperty", "v:oto", "target", "first");
list(Object, "defineProperties setPrototypeOf", "v:o", "target", "first");
list(Object, "entries create getOwnPropertyDescriptors", "v:o", "anything");
list(Object, "fromEntries", "v:o", "anything");
list(Object, "groupBy", "v:oc", "anything");
list(Object, "freeze seal preventExtensions", "v:k", "target");
list(Object, "assign", "v:o", "target", "first");
list(Object.prototype, "hasOwnProperty propertyIsEnumerable toString", "o:t");
list(Object.prototype, "isPrototypeOf", "o:o");
list(Object.prototype, "valueOf", "o:t", "target");

list(String, "fromCharCode fromCodePoint raw", "v:t");
list(
  String.prototype,
  "at charAt charCodeAt codePointAt concat endsWith includes indexOf lastIndexOf localeCompare match matchAll " +
    "normalize padEnd padStart repeat search slice split startsWith substr substring toLowerCase toString " +
    "toUpperCase trim trimEnd trimStart toLocaleLowerCase toLocaleUpperCase isWellFormed toWellFormed valueOf @@iterator",
  "t:t",
);
list(String.prototype, "replace replaceAll", "t:tc");
list(RegExp.prototype, "test exec toString", "o:t");
list(Number, "isFinite isInteger isNaN isSafeInteger", "v:o");
for (const { prototype } of [Number, BigInt, Boolean]) {
  list(prototype, "toString valueOf toFixed toPrecision toExponential", "t:t");
}
list(
  Math,
  Object.getOwnPropertyNames(Math)
    .filter((name) => name !== "random")
    .join(" "),
  "v:t",
);
list(JSON, "stringify", "v:jct");
list(JSON, "parse", "v:tm");
list(Symbol, "for keyFor", "v:t");
list(Symbol.prototype, "toString valueOf", "o:t");
list(BigInt, "asIntN asUintN", "v:t");
list(Error, "captureStackTrace", "v:v");
list(Function.prototype, "call apply bind", "v:v", "anything");
list(Function.prototype, "toString", "o:t");
list(Error.prototype, "toString", "t:t");

const dateParts = "FullYear Month Date Hours Minutes Seconds Milliseconds".split(" ");
list(Date, "UTC parse", "v:t");
list(Date.prototype, "getTime valueOf toISOString toJSON toUTCString getUTCDay", "o:t");
list(Date.prototype, dateParts.map((part) => `getUTC${part}`).join(" "), "o:t");
list(Date.prototype, `setTime ${dateParts.map((part) => `setUTC${part}`).join(" ")}`, "o:t", "nothing", "self");

const functions = "String Number BigInt Symbol RegExp parseInt parseFloat isNaN isFinite";
const uriFunctions = "encodeURI encodeURIComponent decodeURI decodeURIComponent escape unescape";
const errors = "Error TypeError RangeError SyntaxError ReferenceError URIError EvalError";
list(globalThis, `${functions} ${uriFunctions}`, "v:t");
list(globalThis, errors, "v:to", "copy");
list(globalThis, "Boolean Object", "v:k", "target");
list(globalThis, "Array", "v:kv", "copy");
list(globalThis, "Set WeakSet", "v:e", "copy");
list(globalThis, "Map WeakMap", "v:o", "anything");
list(globalThis, "Date structuredClone", "v:j");

list(globalThis, "URL", "v:t");
list(URL, "canParse parse", "v:t");
list(URL.prototype, "toString toJSON", "o:t");
list(globalThis, "URLSearchParams", "v:j");
list(URLSearchParams.prototype, "get getAll has toString keys values entries", "o:t");
list(URLSearchParams.prototype, "forEach", "o:fv");
list(URLSearchParams.prototype, "append delete set sort", "o:t", "nothing", "self");
list(Object.getPrototypeOf(new URLSearchParams().keys()) as object, "next", "o:v", "anything", "self");

const typedArrays = "Uint8Array Uint16Array Uint32Array Int8Array Int16Array Int32Array Float32Array Float64Array";
list(globalThis, typedArrays, "v:j");
const typedArray = Object.getPrototypeOf(Uint8Array.prototype) as object;
list(typedArray, "at includes indexOf join keys values entries", "o:t");
list(Uint8Array, "of", "o:t");
list(typedArray, "fill set", "o:jt", "target", "self");

list(globalThis, "atob btoa", "v:t");
list(Buffer, "from byteLength concat", "v:j");
list(Buffer, "isBuffer", "v:k");
const reads = Object.keys(Buffer.prototype as object).filter((name) => name.startsWith("read"));
list(Buffer.prototype as object, `toString toJSON equals ${reads.join(" ")}`, "o:t");

/** `console`, whose methods print nothing at build time. */
const quietConsole = Object.fromEntries(
  Object.keys(console)
    .filter((name) => /^[a-z]/.test(name))
    .map((name) => [name, (): void => {}]),
);
list(quietConsole, Object.keys(quietConsole).join(" "), "v:v");

/** An unknown global or export. Calling an `inert` one changes none of its arguments. */
export function impure(kind: CauseKind, predicate: string, inert = false): Unknown {
  const unknown = unknownAt(kind, undefined, predicate);
  unknown.cause.inert = inert;
  return unknown;
}

const exposed = `${functions} ${uriFunctions} ${errors} Boolean Object Array Set WeakSet Map WeakMap Date Math JSON`;
const GLOBALS = new Map<string, unknown>([
  ...`${exposed} ${typedArrays} Function URL URLSearchParams Buffer atob btoa structuredClone undefined NaN Infinity`
    .split(" ")
    .map((name) => [name, Reflect.get(globalThis, name)] as const),
  ["console", quietConsole],
]);
for (const value of GLOBALS.values())
  if (typeof value === "function") protectBuiltins([value, value.prototype ?? value]);
list(WeakMap.prototype, "get has", "o:k", "element");
for (const { prototype } of [WeakMap, WeakSet]) list(prototype, "set add delete", "o:kv", "target", "self");
list(WeakSet.prototype, "has", "o:k");

/** A global's value. One that is not listed is unknown. */
export function globalValue(name: string): unknown {
  if (GLOBALS.has(name)) return GLOBALS.get(name);
  if (name === "performance") return impure("clock", "reads the clock", true);
  if (name === "crypto") return impure("random", "is random", true);
  if (name === "Intl") return impure("locale", "depends on the machine's locale", true);
  return impure("external", "is not among the built-ins that a build can run");
}

/** Whether it names one of the globals whose value a build knows. */
export function isKnownGlobal(name: string | undefined): name is string {
  return name !== "console" && GLOBALS.has(name!);
}

/** The value of a built-in function that is not listed. */
export function unlistedBuiltin(fn: Function): Unknown {
  if (fn === Math.random) return impure("random", "is random", true);
  if (fn === Date.now) return impure("clock", "reads the clock", true);
  if (fn.name.includes("Locale")) return impure("locale", "depends on the machine's locale", true);
  if (Object.getOwnPropertyDescriptor(Date.prototype, fn.name)?.value === fn)
    return impure("locale", "depends on the machine's time zone");
  return impure("unsupported", "is not among the built-ins that a build can run");
}

export function builtinOf(fn: unknown): Builtin | undefined {
  return BUILTINS.get(fn as object);
}

/** The method of arrays, maps or sets with this name. */
export function collectionMethod(name: string): Builtin | undefined {
  return METHODS.get(name);
}

/** Whether it is one of JavaScript's own objects, which the compiler shares and so must keep intact. */
export function isBuiltinObject(value: unknown): boolean {
  return OBJECTS.has(value as object) || BUILTINS.has(value as object);
}

export function isConsoleMethod(fn: unknown): boolean {
  return builtinOf(fn) === builtinOf(quietConsole.log);
}
