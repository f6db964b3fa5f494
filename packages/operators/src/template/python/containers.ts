/** Python's containers other than the list. */
import { refuse } from "../error.js";
import { expected, identityOf, Instance, itemsOf, represent, type Value } from "./values.js";

export class Tuple extends Instance {
  readonly kind = "a tuple";

  constructor(
    readonly values: readonly Value[],
    /** The names of a named tuple's items. */
    private readonly fields: string[] = [],
    /** A named tuple with a type's name prints that, and the names of its items. */
    private readonly typeName?: string,
  ) {
    super();
  }

  override attribute(name: string): Value | undefined {
    return this.values[this.fields.indexOf(name)];
  }

  override attributeNames(): string[] {
    return this.fields;
  }

  override items(): readonly Value[] {
    return this.values;
  }

  override isTruthy(): boolean {
    return this.values.length > 0;
  }

  override identity(): string {
    return JSON.stringify(this.values.map(identityOf));
  }

  override represent(): string {
    const items = this.values.map(represent);
    if (this.typeName) return `${this.typeName}(${items.map((item, at) => `${this.fields[at]}=${item}`).join(", ")})`;
    return `(${items.join(", ")}${items.length === 1 ? "," : ""})`;
  }
}

export class Dict extends Instance {
  readonly kind = "a dictionary";
  /** It came from a JavaScript object, which moves keys that are whole numbers to the front. */
  hasLostOrder = false;
  private readonly pairs = new Map<string, [Value, Value]>();

  constructor(entries: Iterable<readonly [Value, Value]> = []) {
    super();
    for (const [key, value] of entries) this.set(key, value);
  }

  get size(): number {
    return this.pairs.size;
  }

  get(key: Value): Value | undefined {
    return this.pairs.get(identityOf(key))?.[1];
  }

  set(key: Value, value: Value): void {
    const identity = identityOf(key);
    this.pairs.set(identity, [this.pairs.get(identity)?.[0] ?? key, value]);
  }

  delete(key: Value): void {
    this.pairs.delete(identityOf(key));
  }

  /** Pass `anyOrder` where the order cannot show in the result. */
  entries(anyOrder = false): [Value, Value][] {
    if (anyOrder || !this.hasLostOrder) return [...this.pairs.values()];
    return refuse(
      "JavaScript reorders an object's keys when some are whole numbers, so the order of this dictionary is lost. Use `| dictsort` or `| sort`, or pass a Map.",
    );
  }

  override items(): Value[] {
    return this.entries().map(([key]) => key);
  }

  override isTruthy(): boolean {
    return this.size > 0;
  }

  override represent(): string {
    const fields = this.entries().map(([key, value]) => `${represent(key)}: ${represent(value)}`);
    return `{${fields.join(", ")}}`;
  }
}

/** What a dictionary's `keys()`, `values()` or `items()` gives. */
export class DictView extends Instance {
  readonly kind = "a view of a dictionary (`| list` makes it a list)";

  constructor(
    readonly dict: Dict,
    readonly part: "keys" | "values" | "items",
  ) {
    super();
  }

  override items(anyOrder = false): Value[] {
    return [...this.live(anyOrder)];
  }

  /** Reads each value only when it is reached, as a loop may have changed it. */
  *live(anyOrder = false): IterableIterator<Value> {
    for (const [key] of this.dict.entries(anyOrder)) {
      const value = this.dict.get(key) ?? null;
      yield this.part === "items" ? new Tuple([key, value]) : this.part === "keys" ? key : value;
    }
  }

  override isTruthy(): boolean {
    return this.dict.size > 0;
  }

  override represent(): string {
    return `dict_${this.part}(${represent(this.items())})`;
  }
}

const LONGEST_RANGE = 100_000;

export class Range extends Instance {
  readonly kind = "a range";
  readonly values: bigint[];

  constructor(
    private readonly start: bigint,
    private readonly stop: bigint,
    private readonly step: bigint,
  ) {
    super();
    const length = Math.ceil(Number(stop - start) / Number(step));
    if (step === 0n) refuse("a range's step cannot be 0.");
    if (length > LONGEST_RANGE) refuse(`a range has at most ${LONGEST_RANGE} items.`);
    this.values = Array.from({ length }, (_item, index) => start + BigInt(index) * step);
  }

  override items(): Value[] {
    return this.values;
  }

  override isTruthy(): boolean {
    return this.values.length > 0;
  }

  slice(start: number | undefined, stop: number | undefined, step: number): Range {
    const { length } = this.values;
    const [least, most] = step > 0 ? [0, length] : [-1, length - 1];
    const valueAt = (index: number): bigint =>
      this.start + BigInt(Math.min(Math.max(index < 0 ? index + length : index, least), most)) * this.step;
    return new Range(valueAt(start ?? -step * Infinity), valueAt(stop ?? step * Infinity), this.step * BigInt(step));
  }

  override identity(): string {
    return `range ${this.values.join()}`;
  }

  override represent(): string {
    return `range(${this.start}, ${this.stop}${this.step === 1n ? "" : `, ${this.step}`})`;
  }
}

const sizeOf = (value: Value[] | Dict): number => (value instanceof Dict ? value.size : value.length);

/** What `map`, `select` and their relatives give. In Jinja it is always true, and empty once it has been read. */
export class Generator extends Instance {
  readonly kind = "a generator (`| list` makes it a list)";
  private isRead = false;
  private sizes: [Value[] | Dict, number][] = [];

  constructor(readonly values: readonly Value[]) {
    super();
  }

  /** Jinja works out each item as it is read, and this has done so at once. So `inputs` must not change meanwhile. */
  watch(inputs: readonly Value[]): void {
    this.sizes = inputs.flatMap((input): Generator["sizes"] => {
      const source = input instanceof DictView ? input.dict : input;
      if (source instanceof Generator) return source.sizes;
      return Array.isArray(source) || source instanceof Dict ? [[source, sizeOf(source)]] : [];
    });
  }

  checkInputs(): void {
    if (this.sizes.every(([input, size]) => sizeOf(input) === size)) return;
    refuse("a list changed before the generator that reads it had ended. Add `| list`, or use the loop's `if`.");
  }

  override items(): readonly Value[] {
    this.checkInputs();
    if (this.isRead) refuse("a generator can be read only once. Add `| list` where it is made.");
    this.isRead = true;
    return this.values;
  }

  override isTruthy(): boolean {
    return this.values.length > 0 || refuse("in Jinja even an empty generator is true. Add `| list` to test it.");
  }
}

/** Whether the value holds items, and is not a string. */
export function isCollection(value: Value): boolean {
  return Array.isArray(value) || [Tuple, Dict, DictView, Range, Generator].some((type) => value instanceof type);
}

/** The items of a value, for a use in which their order cannot show. */
export function itemsInAnyOrder(value: Value): readonly Value[] {
  const view = value instanceof Dict ? new DictView(value, "keys") : value;
  return view instanceof DictView ? view.items(true) : itemsOf(view);
}

export function dictOf(value: Value): Dict {
  return value instanceof Dict ? value : expected("a dictionary", value);
}

/** The entries of a dictionary, or of a list of pairs. */
export function pairsOf(value: Value): [Value, Value][] {
  if (value instanceof Dict) return value.entries();
  return itemsOf(value).map((item) => {
    const pair = itemsOf(item);
    return pair.length === 2 ? (pair as [Value, Value]) : refuse(`expected pairs, not ${pair.length} items.`);
  });
}
