/** Leads diagnostics back to the YAML files that a graph was made from. */
import { ts } from "ts-morph";
import type * as Yaml from "yaml";
import { EXTRACTION } from "../../diagnostics/catalogue.js";
import { diagnose, type Diagnostic, type Note, type Span } from "../../diagnostics/diagnostic.js";
import { spanIn } from "../../diagnostics/span.js";
import { offsetsOf, yamlLibrary } from "../../yaml.js";
import { explain } from "../explain.js";
import type { Failure } from "../machine.js";
import { isObject, Thrown } from "../unknown.js";

/** The codes of mistakes in a graph, whose messages quote the id, the option or the value at fault. */
const QUOTES_ITS_CAUSE = /^TF(?:1004|2012|3\d+)$/;
const MOST_NOTES = 3;

export interface YamlSource {
  file: string;
  text: string;
}

export class YamlSources {
  /** The text of each YAML file that was parsed. */
  readonly #texts = new Map<string, string>();
  /** Where each parsed value came from. */
  readonly #origins = new WeakMap<object, YamlSource>();
  /** The last file that was parsed, if it gave no object, as an empty one does. */
  #lastScalar: { value: unknown; source: YamlSource } | undefined;
  /** The place that each error is about, as offsets into a source. */
  readonly #errors = new WeakMap<object, [YamlSource, number[]]>();

  constructor(private readonly root: string) {}

  /** Runs `parse`, and remembers that its result or its error came from `source`. */
  parse(source: YamlSource | undefined, parse: () => unknown): unknown {
    if (!source) return parse();
    this.#texts.set(source.file, source.text);
    try {
      const value = parse();
      if (isObject(value)) this.#origins.set(value, source);
      this.#lastScalar = isObject(value) ? undefined : { value, source };
      return value;
    } catch (error) {
      this.#errors.set(error as object, [source, offsetsOf(error) ?? [0, 0]]);
      throw error;
    }
  }

  /** Runs a call of zod that is given `value`. If that is parsed YAML and is refused, the error is placed in its file. */
  validate(value: unknown, call: () => unknown): unknown {
    const scalar = this.#lastScalar;
    const source = scalar && scalar.value === value ? scalar.source : this.#origins.get(value as object);
    try {
      return call();
    } catch (thrown) {
      const error: unknown = thrown instanceof Thrown ? thrown.value : thrown;
      const [issue] = issuesOf(error);
      if (source && issue) this.#errors.set(error as object, [source, rangeAt(source.text, issue.path)]);
      throw thrown;
    }
  }

  /** As `explain`, but an error about a YAML file is shown in that file. */
  explain(failure: Failure): Diagnostic | undefined {
    const usual = explain(failure, this.root);
    const error = failure.error instanceof Thrown ? failure.error.value : undefined;
    const place = this.#errors.get(error as object);
    if (!usual?.span || !place) return usual;
    const [issue] = issuesOf(error);
    const [problem] = (error as Error).message.split(/ at line \d+, column \d+|\n/);
    return diagnose(issue ? EXTRACTION.error : EXTRACTION.syntax, {
      message: issue
        ? `${issue.path.join(".") || "This file"} does not fit its schema: ${issue.message}.`
        : `${problem}.`,
      span: this.#span(...place),
      trail: [{ message: `The YAML is ${issue ? "checked" : "parsed"} here.`, span: usual.span }],
      fix: "Correct the YAML.",
    });
  }

  /** The diagnostic, with a note at each of the few places in YAML files that hold a text that its message quotes. */
  withNotes(diagnostic: Diagnostic): Diagnostic {
    if (!QUOTES_ITS_CAUSE.test(diagnostic.code) || this.#texts.size === 0) return diagnostic;
    const quoted = new Set(diagnostic.message.match(/(?<=")[^"]+(?=")/g));
    // Many files have the same keys and ids. The one at fault has the refused value, or has the id twice.
    const refused = /, not "?(.*?)"?\.$/.exec(diagnostic.message)?.[1];
    const fewestInFile = diagnostic.code === "TF3004" ? 2 : 1;
    const notes = [...quoted].flatMap((text) => {
      const narrowed = this.#notesOf(text, fewestInFile, refused);
      const found = narrowed.length > 0 ? narrowed : this.#notesOf(text, 1);
      return found.length > MOST_NOTES ? [] : found;
    });
    return { ...diagnostic, trail: [...diagnostic.trail, ...notes] };
  }

  /** Notes from the files that hold `wanted` at least `fewestInFile` times. As a key, it must have `keyValue`, if given. */
  #notesOf(wanted: string, fewestInFile: number, keyValue?: string): Note[] {
    const { parseAllDocuments, visit } = yamlLibrary();
    const notes: Note[] = [];
    for (const [file, text] of this.#texts) {
      if (notes.length > MOST_NOTES) break;
      const before = notes.length;
      for (const document of text.includes(wanted) ? parseAllDocuments(text) : []) {
        visit(document, {
          Scalar: (role, { value, range }, parents) => {
            const fits =
              role !== "key" || keyValue === undefined || String((parents.at(-1) as Yaml.Pair).value) === keyValue;
            if (value === wanted && fits)
              notes.push({ message: `"${wanted}" is written here.`, span: this.#span({ file, text }, range!) });
          },
        });
      }
      if (notes.length - before < fewestInFile) notes.length = before;
    }
    return notes;
  }

  #span({ file, text }: YamlSource, [start = 0, end = start]: number[]): Span {
    // As JSON, so that the text is indexed by line but never read as a program.
    return spanIn(this.root, ts.parseJsonText(file, text), Math.min(start, text.length), Math.min(end, text.length));
  }
}

function issuesOf(error: unknown): { path: PropertyKey[]; message: string }[] {
  const { issues } = Object(error) as { issues?: unknown };
  return Array.isArray(issues) ? issues : [];
}

/** The offsets of the value that `keys` lead to, or of the nearest one around it that exists. */
function rangeAt(text: string, keys: PropertyKey[]): number[] {
  const document = yamlLibrary().parseDocument(text);
  for (let length = keys.length; length >= 0; length--) {
    const { range } = Object(document.getIn(keys.slice(0, length), true)) as Yaml.Node;
    if (range) return range;
  }
  return [0, 0];
}
