/** The XCom encoding: text that keeps `Date`, `Map`, `Set`, `bigint`, bytes and `undefined`. It never starts with `@`. */
import { DevalueError, stringify, unflatten } from "devalue";
import { builtInProblem, operations } from "./codec-builtins.js";
import { encodePlain } from "./encode-plain.js";
import { TaskflowError } from "./errors.js";
import { Sealed } from "./sealed.js";
import { relocated } from "./stand-in-root.js";
import { formatTimestamp, parseTimestamp, precisionOf } from "./timestamp.js";

const reducers = {
  Sealed: (value: unknown) => value instanceof Sealed && [value.keyId, value.base64],
  // Left alone, a Buffer would come back as a Uint8Array, whose toString() gives other text.
  Buffer: (value: unknown) => value instanceof Buffer && value.constructor === Buffer && [value.toString("base64")],
  Timestamp: (value: unknown) => precisionOf(value) && !builtInProblem(value as Date) && formatTimestamp(value as Date),
};
const revivers = {
  Sealed: ([keyId, base64]: [string, string]) => new Sealed(keyId, base64),
  Buffer: ([base64]: [string]) => Buffer.from(base64, "base64"),
  Timestamp: parseTimestamp,
};

/**
 * Encodes a value. `name` is what the error calls it, as in `result.rows[0].save`.
 * @throws TaskflowError naming the field that cannot cross between tasks.
 */
export function encode(value: unknown, name = "value"): string {
  try {
    return encodePlain(value) ?? stringify(value, reducers, { operations });
  } catch (error) {
    if (error instanceof RangeError) {
      throw new TaskflowError(
        "invalid",
        `${name} is too large or too deeply nested to cross between tasks (${error.message}). Write it to a file and pass the path.`,
      );
    }
    if (!(error instanceof DevalueError)) throw error;
    const field = name + error.path;
    const problem = error.value instanceof Object ? builtInProblem(error.value) : undefined;
    const fix = problem?.fix ?? "Use plain objects, arrays, primitives, Date, Map, Set or bytes.";
    const message = `is ${problem?.what ?? describeRefused(error.value)}, which cannot cross between tasks`;
    throw new TaskflowError("invalid", `${field} ${message}. ${fix}`, [{ field, message }]);
  }
}

/** The inverse of `encode`. */
export function decode(text: string): unknown {
  return revive(JSON.parse(relocated(text)) as unknown[]);
}

/** Gives a function that makes a new copy of the value each time, in half the time that `decode` takes. */
export function decoder(text: string): () => unknown {
  const flat = JSON.parse(relocated(text)) as unknown[];
  return () => revive(flat);
}

function revive(flat: unknown[]): unknown {
  try {
    return unflatten(flat, revivers);
  } catch (error) {
    if (!(error instanceof ReferenceError) || "Temporal" in globalThis) throw error;
    throw new TaskflowError("failed", "A stored value holds a Temporal object, which needs Node 26 or later to read.");
  }
}

function describeRefused(value: unknown): string {
  if (typeof value !== "object" || value === null) return `a ${typeof value}`;
  const className = (Object.getPrototypeOf(value) as object | null)?.constructor?.name ?? "Object";
  return className === "Object" ? 'an object with a symbol, "then" or "__proto__" key' : `an instance of ${className}`;
}
