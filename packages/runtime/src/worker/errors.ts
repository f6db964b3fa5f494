import path from "node:path";
import { pathToFileURL } from "node:url";
import { inspect, types } from "node:util";
import type { ErrorInfo } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";

const LONGEST_MESSAGE = 8_000;
const LONGEST_STACK = 32_000;
const MOST_CAUSES = 10;
/** How a frame names Taskflow's files: by path in CommonJS, and by URL in a module. */
const OWN_FOLDER = path.join(installationRoot, "dist/");
const OWN_URL = pathToFileURL(OWN_FOLDER).href;
const NODE_FRAME = /[ (]node:|\(<anonymous>\)$|\(index \d+\)$/;
/** The code that the bundler puts around a module, which shows when one throws as it loads. */
const BUNDLER_FRAME = /at __init \(|at file:\S+\/bundle\/\w+\.mjs:\d+:1$|[ (]taskflow:entry:/;
/** The code that the bundler writes for `using`. */
const USING_FRAME = /at (?:new E|fail|next|__callDispose)\d* \(file:\S+\/bundle\//;

/** Anything thrown, as masked data of bounded size. Its stack has the causes, and neither our frames nor Node's. */
export function describeError(thrown: unknown, mask: (text: string) => string): ErrorInfo {
  try {
    const { name, message } = headline(thrown);
    const info = { name: shorten(mask(name), 200), message: shorten(mask(message), LONGEST_MESSAGE) };
    return isError(thrown) ? { ...info, stack: shorten(mask(stackWithCauses(thrown)), LONGEST_STACK) } : info;
  } catch {
    return { name: "Error", message: "Something was thrown that cannot be read: one of its getters throws." };
  }
}

/** An error as a log shows it. */
export function errorText({ name, message, stack }: ErrorInfo): string {
  return `${stack ?? `${name}: ${message}`}\n`;
}

/** The text, cut to `limit` characters with a note of how much is missing. */
export function shorten(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit)}... (${text.length - limit} more characters)` : text;
}

function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

function show(value: unknown): string {
  return typeof value === "string" ? value : inspect(value, { maxStringLength: null });
}

function headline(thrown: unknown): { name: string; message: string } {
  if (!isError(thrown))
    return { name: "NonError", message: `A value that is not an Error was thrown: ${show(thrown)}` };
  // A refused connection to a host with several addresses is an AggregateError with no message.
  const first: unknown = thrown instanceof AggregateError ? thrown.errors[0] : undefined;
  return { name: show(thrown.name), message: show(thrown.message || (isError(first) ? first.message : "")) };
}

/** A `SuppressedError` holds what a block threw, and then what the disposal of its `using` did. Before Node 24 it has no class. */
function innerErrors(error: Error): unknown[] {
  if (error instanceof AggregateError) return error.errors;
  return "suppressed" in error && "error" in error ? [error.suppressed, error.error] : [];
}

function stackWithCauses(error: Error): string {
  const seen = new Set<unknown>([error]);
  const parts: string[] = [];
  for (const each of seen) {
    if (parts.length > MOST_CAUSES) break;
    parts.push(isError(each) ? ownStack(each) : show(each));
    if (!isError(each)) continue;
    if (each.cause !== undefined) seen.add(each.cause);
    for (const inner of innerErrors(each)) seen.add(inner);
  }
  return parts.join("\nCaused by: ");
}

/** The name and message as they are now, which a class or a rethrow may have changed since the stack was taken. */
function ownStack(error: Error): string {
  const { name, message } = headline(error);
  const stack = typeof error.stack === "string" ? error.stack.replace(message, "") : "";
  const frames = stack.split("\n").filter((line) => /^\s+at /.test(line));
  const hidden = [NODE_FRAME, BUNDLER_FRAME, USING_FRAME];
  const users = frames.filter((frame) => !isOwnFrame(frame) && !hidden.some((pattern) => pattern.test(frame)));
  return [message === "" ? name : `${name}: ${message}`, ...users].join("\n");
}

/** Whether a line of a stack is in Taskflow's own code. */
export function isOwnFrame(frame: string): boolean {
  return frame.includes(OWN_FOLDER) || frame.includes(OWN_URL);
}
