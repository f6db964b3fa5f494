/** How the XCom encoding reads arrays, maps, dates and the other built-in objects, where devalue alone would lose or leak data. */
import { defaultStringifyOperations as defaults, type StringifyOptions } from "devalue";

/** devalue refuses a value with a tag that it does not know, unless the value is a plain object. */
const REFUSED = "Refused";

/** The `operations` of devalue's `stringify`. */
export const operations: StringifyOptions["operations"] = {
  tagOf: (value: object) => (builtInProblem(value) ? REFUSED : defaults.tagOf(value)),
  viewInfo(view: ArrayBufferView) {
    const { buffer, byteOffset, byteLength } = view;
    const isWhole = buffer instanceof ArrayBuffer && byteLength === buffer.byteLength;
    // The rest of the buffer is other data, and may be memory that once held a secret.
    const own = isWhole ? buffer : new Uint8Array(buffer, byteOffset, byteLength).slice().buffer;
    return { ...defaults.viewInfo(view), buffer: own, byteOffset: 0, bufferByteLength: byteLength };
  },
};

/** Whether an array has a field beside its items, as the result of `String.match` has. */
export function hasNamedFields(array: unknown[]): boolean {
  // `Object.keys` would make a string of every index. Without holes, counting the values is enough.
  if (!array.includes(undefined)) return Object.values(array).length !== array.length;
  return !/^\d+$/.test(Object.keys(array).at(-1) ?? "0");
}

/** Why a built-in object would not arrive as it is, with what to pass instead. */
export function builtInProblem(value: object): { what: string; fix: string } | undefined {
  const tag = defaults.tagOf(value);
  if (tag === "Object") return undefined;
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (isTemporal(value)) {
    if (prototype === nativeTemporalClass(tag)?.prototype) return undefined;
    return {
      what: `a ${tag} that is not Node's own`,
      fix: `Pass String(value), and read it with ${tag}.from().`,
    };
  }
  const copy = tag === "Array" ? "[...value]" : `new ${tag}(value)`;
  const fix = `Copy it with ${copy}, and pass any other fields beside it.`;
  const builtIn = (globalThis as Record<string, { prototype?: object } | undefined>)[tag];
  if (builtIn && !(value instanceof Error) && prototype !== builtIn.prototype && !isFromOtherRealm(prototype, tag)) {
    return { what: `an instance of ${prototype?.constructor.name || "a class"}, a subclass of ${tag}`, fix };
  }
  const hasFields = Array.isArray(value)
    ? hasNamedFields(value)
    : /^(Map|Set|Date|RegExp)$/.test(tag) && Object.keys(value).length > 0;
  if (hasFields) return { what: `${tag === "Array" ? "an" : "a"} ${tag} with fields of its own`, fix };
  if (tag === "ArrayBuffer" && value === Buffer.allocUnsafe(1).buffer) {
    return {
      what: "the memory that Node shares among small Buffers",
      fix: "Pass the Buffer itself, or give a view its byteOffset and length.",
    };
  }
  return undefined;
}

/** Whether it is a date, a time or a duration of `Temporal`, from Node or from a polyfill. */
export function isTemporal(value: object): boolean {
  return defaults.tagOf(value).startsWith("Temporal.");
}

/** A polyfill does not count, even a global one, because the scheduler and the server would decode without it. */
function nativeTemporalClass(tag: string): Function | undefined {
  const found = (globalThis as { Temporal?: Record<string, Function> }).Temporal?.[tag.slice("Temporal.".length)];
  return found && Function.prototype.toString.call(found).endsWith("{ [native code] }") ? found : undefined;
}

/** Test runners evaluate code in a `vm` context, which has built-in classes of its own. */
function isFromOtherRealm(prototype: object | null, tag: string): boolean {
  if (prototype?.constructor.name !== tag) return false;
  return /^(Object|TypedArray)$/.test((Object.getPrototypeOf(prototype) as object).constructor.name);
}
