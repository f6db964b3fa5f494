import { TaskflowError } from "@taskflow/sdk/errors";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { Fragment, fromTag, isTag, valueText, type Hole } from "../fragment.js";
import { lazy } from "../lazy.js";

/** Extra names for a template, such as a task's arguments. */
export type TemplateValues = Readonly<Record<string, unknown>>;

/** A Jinja template. An operator renders it when it runs, keeping its values apart from its text. */
export class Template {
  constructor(
    readonly source: { text: string } | { file: string },
    readonly values: TemplateValues = {},
  ) {}

  /** The plain text, with nothing escaped. Give an operator the template itself, so that it can bind the values. */
  async render(): Promise<string> {
    return renderText(this);
  }

  toString(): never {
    throw new TaskflowError("invalid", "A template is not a string. Pass it to an operator, or await its render().");
  }
}

/** What operators take as text. A string is used as it is, and never rendered. */
export type Text = string | Template;

/** Makes templates. */
export interface TemplateMaker {
  /** A template from Jinja text. Put data in `values`, not in the text. */
  (text: string, values?: TemplateValues): Template;
  /** A template from a file that travels with the build. Write its path as a literal, from the project's root. */
  file(path: string, values?: TemplateValues): Template;
}

function inline(text: string, values?: TemplateValues): Template {
  if (typeof text === "string") return new Template({ text }, values);
  throw new TaskflowError("invalid", 'template takes Jinja text in parentheses, as in template("echo {{ ds }}").');
}

/** A Jinja template, with the names that Airflow's have: `params`, `var.value`, `ti.xcom_pull`, `ds` and more. */
export const template: TemplateMaker = Object.assign(inline, {
  file: (file: string, values?: TemplateValues) => new Template({ file }, values),
});

const renderer = lazy(() => import("./render.js"));

/** The fragment for a text. In a notifier, `event` stands in for the task's context. */
export async function toFragment(text: Text | Fragment, event?: CallbackEvent): Promise<Fragment> {
  if (text instanceof Template) return (await renderer()).render(text, event);
  if (text instanceof Fragment) return text;
  if (typeof text === "string") return new Fragment(text);
  throw new TaskflowError("invalid", `Expected a string or a template, not ${text === null ? "null" : typeof text}.`);
}

/** The fragment for the arguments of `bash` or a query: a tagged literal, which may hold templates, or one text. */
export async function argumentsToFragment(first: unknown, values: readonly unknown[]): Promise<Fragment> {
  if (isTag(first)) {
    const rendered: unknown[] = [];
    for (const value of values) rendered.push(value instanceof Template ? await toFragment(value) : value);
    return fromTag(first, rendered);
  }
  if (values.length === 0) return toFragment(first as Text);
  throw new TaskflowError("invalid", "Values go inside a tagged literal, as ${value}, not in further arguments.");
}

/** A text as a string, with what `write` makes of each of a template's values. Default: their plain text. */
export async function renderText(
  text: Text,
  write: (hole: Hole) => string = (hole) => hole.text(),
  event?: CallbackEvent,
): Promise<string> {
  return (await toFragment(text, event)).join(write);
}

/** A template rendered, or any other value as text. */
export async function renderValue(value: unknown): Promise<string> {
  return value instanceof Template ? renderText(value) : valueText(value);
}

/** A copy of JSON data with each template rendered, each promise awaited, and each string passed through `finish`. */
export async function renderData(
  data: unknown,
  event?: CallbackEvent,
  finish: (text: string) => string = (text) => text,
): Promise<unknown> {
  if (typeof data === "string") return finish(data);
  if (typeof data !== "object" || data === null || "toJSON" in data) return data;
  if (data instanceof Promise) return renderData(await data, event, finish);
  if (data instanceof Template) return finish(await renderText(data, undefined, event));
  if (Array.isArray(data) || data instanceof Set) {
    const items: unknown[] = [];
    for (const item of data) items.push(await renderData(item, event, finish));
    return items;
  }
  const entries = data instanceof Map ? [...data] : Object.entries(data);
  if (ArrayBuffer.isView(data) || entries.length === 0) return data;
  const fields: [unknown, unknown][] = [];
  for (const [key, field] of entries) {
    fields.push([key, await renderData(field, event, finish)]);
  }
  return Object.fromEntries(fields);
}
