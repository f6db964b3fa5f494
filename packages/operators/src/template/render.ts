/** Renders a template. This module loads the whole engine, so it is imported on first use. */
import { readFile } from "node:fs/promises";
import path from "node:path";
import { flatten } from "@taskflow/sdk/jinja/ast";
import { includedPaths } from "@taskflow/sdk/jinja/included-paths";
import { lateNames } from "@taskflow/sdk/jinja/late-names";
import { parseTemplate } from "@taskflow/sdk/jinja/parse";
import { TemplateSyntaxError } from "@taskflow/sdk/jinja/tokens";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { findScope } from "@taskflow/sdk/scope";
import { Fragment } from "../fragment.js";
import { AIRFLOW_NAMES, airflowName } from "./airflow-names.js";
import { GLOBALS } from "./built-ins.js";
import { fromJs } from "./convert.js";
import { placedError, refuse } from "./error.js";
import { renderPage } from "./files.js";
import { Frame, type Environment, type Source } from "./frame.js";
import { Callable, own } from "./python/callable.js";
import type { Value } from "./python/values.js";
import type { Template, TemplateValues } from "./template.js";

const MOST_CACHED = 200;
const parsed = new Map<string, Source>();

function parse(name: string, text: string): Source {
  const known = parsed.get(text);
  if (known) return { ...known, name };
  try {
    const body = parseTemplate(text);
    const source = {
      name,
      text,
      body,
      late: lateNames(body),
      blocks: flatten(body).filter((node) => node.type === "block"),
    };
    if (parsed.size >= MOST_CACHED) parsed.clear();
    parsed.set(text, source);
    return source;
  } catch (error) {
    throw error instanceof TemplateSyntaxError ? placedError(error.message, { name, text }, error.offset) : error;
  }
}

/** Outside a task there is no build, so the file is read from the working folder. */
async function read(file: string): Promise<Source> {
  const name = path.posix.normalize(file);
  return parse(name, await (findScope()?.readTemplate(name) ?? readFile(file, "utf8")));
}

async function readIfPresent(file: string): Promise<Source | undefined> {
  try {
    return await read(file);
  } catch (error) {
    const { kind, code } = error as { kind?: string; code?: string };
    if (kind === "not_found" || code === "ENOENT") return undefined;
    throw error;
  }
}

/** The config is loaded only for a name that nothing else has. */
async function configured(kind: "macros" | "filters", name: string): Promise<Value | undefined> {
  const found = own((await findScope()?.config())?.templates?.[kind] ?? {}, name);
  return found === undefined ? undefined : fromJs(found);
}

function remembering<T>(find: (name: string) => Promise<T>): (name: string) => Promise<T> {
  const found = new Map<string, Promise<T>>();
  return (name) => found.get(name) ?? (found.set(name, find(name)).get(name) as Promise<T>);
}

/** Each name is worked out once, when the template first reads it. */
function environmentFor(values: TemplateValues, event: CallbackEvent | undefined): Environment {
  const readOnce = remembering(readIfPresent);
  const global = remembering(async (name) => own(GLOBALS, name) ?? configured("macros", name));
  const inContext = remembering(async (name) =>
    own(values, name) === undefined ? (airflowName(name, event) ?? global(name)) : fromJs(values[name]),
  );
  return {
    find: (name, hasContext) => (hasContext ? inContext(name) : global(name)),
    names: () => [...Object.keys(values), ...AIRFLOW_NAMES, ...Object.keys(GLOBALS)],
    findFilter: remembering(async (name) => {
      const filter = await (typeof own(values, name) === "function" ? inContext(name) : configured("filters", name));
      return filter instanceof Callable ? filter : undefined;
    }),
    async load(file, from) {
      for (const name of includedPaths(file, from.name)) {
        const source = await readOnce(name);
        if (source) return source;
      }
      return undefined;
    },
  };
}

export async function render({ source, values }: Template, event: CallbackEvent | undefined): Promise<Fragment> {
  const page = {
    environment: environmentFor(values, event),
    hasContext: true,
    blocks: new Map(),
    nesting: { depth: 0 },
  };
  const out = new Fragment();
  try {
    await renderPage(
      new Frame(page, "file" in source ? await read(source.file) : parse("inline text", source.text)),
      out,
    );
  } catch (error) {
    if (!(error instanceof RangeError && error.message.includes("call stack"))) throw error;
    refuse("a value holds itself, or an expression or a value nests too deep.");
  }
  return out;
}
