/** Renders a template. This module loads the Jinja parser, so it is imported on first use. */
import { readFile } from "node:fs/promises";
import path from "node:path";
import type { Statement } from "@taskflow/sdk/jinja/ast";
import { parseTemplate, TemplateSyntaxError } from "@taskflow/sdk/jinja/parse";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { findScope } from "@taskflow/sdk/scope";
import type { Fragment } from "../fragment.js";
import { templateError } from "./error.js";
import { globalFrame } from "./globals.js";
import { interpret } from "./interpreter.js";
import type { Template } from "./template.js";

const MOST_CACHED = 200;
const parsed = new Map<string, Statement[]>();

function parse(text: string, name: string): Statement[] {
  try {
    const body = parsed.get(text) ?? parseTemplate(text).body;
    if (parsed.size >= MOST_CACHED) parsed.clear();
    parsed.set(text, body);
    return body;
  } catch (error) {
    if (!(error instanceof TemplateSyntaxError)) throw error;
    throw templateError(`${name}, line ${text.slice(0, error.offset).split("\n").length}: ${error.message}`);
  }
}

/** Outside a task there is no build, so the file is read from the working folder. */
function readTemplate(file: string): Promise<string> {
  return findScope()?.readTemplate(path.posix.normalize(file)) ?? readFile(file, "utf8");
}

export async function render({ source, values }: Template, event: CallbackEvent | undefined): Promise<Fragment> {
  const body =
    "file" in source ? parse(await readTemplate(source.file), source.file) : parse(source.text, "inline text");
  const frame = globalFrame(event);
  for (const [name, value] of Object.entries(values)) if (value !== undefined) frame.names.set(name, value);
  return interpret(body, frame);
}
