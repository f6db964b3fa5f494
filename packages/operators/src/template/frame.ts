/** Where a template's names are looked up. */
import type { Block, Statement } from "@taskflow/sdk/jinja/ast";
import { suggest } from "@taskflow/sdk/suggest";
import { refuse } from "./error.js";
import type { Callable } from "./python/callable.js";
import { Missing, type Value } from "./python/values.js";

const DEEPEST_NESTING = 200;

/** A parsed template. `name` is its path, if it is a file. */
export interface Source {
  name: string;
  text: string;
  body: Statement[];
  /** The `lateNames` of `body`. */
  late: Set<string>;
  blocks: Block[];
}

/** What a rendering takes from outside the template. */
export interface Environment {
  /** A name that no statement has set. A file that is imported without context sees only the global ones. */
  find(name: string, hasContext: boolean): Promise<Value | undefined>;
  /** For suggestions. */
  names(): string[];
  findFilter(name: string): Promise<Callable | undefined>;
  /** The file that `from` names, or `undefined` if there is none. */
  load(file: string, from: Source): Promise<Source | undefined>;
}

/** What the frames of one file, and of those that it extends, share. */
export interface Page {
  environment: Environment;
  hasContext: boolean;
  /** Each block's definitions, starting with the one that overrides the others. */
  blocks: Map<string, { block: Block; frame: Frame }[]>;
  /** How many macros and files are being rendered, one inside another. All pages of a rendering share it. */
  nesting: { depth: number };
}

/** The names that one block of a template has set. */
export class Frame {
  constructor(
    readonly page: Page,
    readonly source: Source,
    private readonly parent?: Frame,
    readonly names = new Map<string, Value>(),
  ) {}

  inner(): Frame {
    return new Frame(this.page, this.source, this);
  }

  async find(name: string): Promise<Value> {
    const { environment, hasContext } = this.page;
    let value = this.local(name);
    if (value === undefined && this.source.late.has(name)) return new Missing(`"${name}" is read before it is set.`);
    if (value === undefined) value = await environment.find(name, hasContext);
    if (value !== undefined) return value;
    return new Missing(() => {
      const known = [...this.localNames(), ...environment.names()];
      const hint = known.includes(name) ? "Import this file `with context`." : suggest(name, known);
      return `unknown name "${name}". ${hint}`;
    });
  }

  /** Runs what may call itself without end. */
  async nest<T>(work: () => Promise<T>): Promise<T> {
    const { nesting } = this.page;
    if (++nesting.depth > DEEPEST_NESTING) refuse(`macros and files nest more than ${DEEPEST_NESTING} deep.`);
    const result = await work();
    nesting.depth--;
    return result;
  }

  private local(name: string): Value | undefined {
    const value = this.names.get(name);
    return value === undefined ? this.parent?.local(name) : value;
  }

  private localNames(): string[] {
    return [...this.names.keys(), ...(this.parent?.localNames() ?? [])];
  }
}
