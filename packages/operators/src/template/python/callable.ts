/** Functions that templates may call, and objects that hold them. */
import { refuse } from "../error.js";
import { Dict } from "./containers.js";
import { Instance, type Value } from "./values.js";

export type Result = Value | Promise<Value>;
export type Keywords = ReadonlyMap<string, Value>;

export class Callable extends Instance {
  readonly kind = "a function (call it with parentheses)";

  constructor(
    /** `name` is what the template called it, for errors. */
    readonly call: (name: string, positional: readonly Value[], keywords: Keywords) => Result,
    private readonly fields: Record<string, Value> = {},
  ) {
    super();
  }

  override attribute(name: string): Value | undefined {
    return own(this.fields, name);
  }

  override attributeNames(): string[] {
    return Object.keys(this.fields);
  }
}

/** A table's entry. Nothing inherited from `Object` is one. */
export function own<T>(table: Record<string, T>, name: string): T | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}

/**
 * A function whose parameters are named in `signature`, with spaces between. `name?` is optional, and reaches `run` as
 * `undefined` if it is left out. `*` collects further arguments in a list, and `**` other keywords in a `Dict`.
 */
export function callable(
  signature: string,
  run: (...args: Value[]) => Result,
  fields?: Record<string, Value>,
): Callable {
  const parameters = signature.split(" ").filter(Boolean);
  const names = parameters.filter((each) => !each.startsWith("*")).map((each) => each.replace("?", ""));
  return new Callable((name, positional, keywords) => {
    const wrong = (problem: string): never => refuse(`${name} takes (${parameters.join(", ")}), ${problem}.`);
    const others = new Dict();
    for (const [key, value] of keywords) {
      if (!names.includes(key)) others.set(parameters.includes("**") ? key : wrong(`not "${key}"`), value);
      else if (names.indexOf(key) < positional.length) wrong(`but got "${key}" twice`);
    }
    if (positional.length > names.length && !parameters.includes("*")) wrong(`but got ${positional.length} arguments`);
    const args = parameters.map((parameter, index) => {
      if (parameter === "*") return positional.slice(names.length);
      if (parameter === "**") return others;
      const value = index < positional.length ? positional[index] : keywords.get(names[index] as string);
      return value !== undefined || parameter.endsWith("?") ? value : wrong(`but got no "${parameter}"`);
    });
    return run(...(args as Value[]));
  }, fields);
}

/** The attributes of a type, each worked out when it is named. */
export type Members<Self> = Record<string, (self: Self) => Value>;

/** A member that is called. `signature` is as for `callable`. */
export function method<Self>(signature: string, run: (self: Self, ...args: Value[]) => Result): (self: Self) => Value {
  return (self) => callable(signature, (...args) => run(self, ...args));
}

/** An object with fixed fields, such as `ti` or `macros`. */
export class Fields extends Instance {
  constructor(
    readonly kind: string,
    readonly fields: Record<string, Value>,
  ) {
    super();
  }

  override attribute(name: string): Value | undefined {
    return own(this.fields, name);
  }

  override attributeNames(): string[] {
    return Object.keys(this.fields);
  }
}

/** What `namespace()` makes: the only thing whose fields `set` may change. */
export class Namespace extends Fields {
  constructor(entries: [string, Value][]) {
    super("a namespace", Object.assign(Object.create(null) as object, Object.fromEntries(entries)));
  }
}

/** An object whose fields are fetched when they are named, such as `var.value`. */
export abstract class Lookup extends Instance {
  abstract find(name: string, isCalled: boolean): Promise<Value>;
}
