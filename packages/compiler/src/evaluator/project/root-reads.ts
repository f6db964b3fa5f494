/**
 * Text that holds the stand-in for the project's root may be passed on, but not read where the real folder could give
 * another answer. Of that folder, a build knows only that it is absolute.
 */
import path from "node:path";
import { types } from "node:util";
import { STAND_IN_MARK } from "@taskflow/sdk/stand-in-root";
import { ts } from "ts-morph";
import type { BuiltinCall } from "../natives.js";
import { type Unknown, unknownAt } from "../unknown.js";

export function dependsOnRoot(node?: ts.Node): Unknown {
  const fix =
    "Use the part of the path inside the project, as from path.relative(process.cwd(), file) or path.basename(file). To tell deployments apart, use buildEnv.";
  return unknownAt(
    "environment",
    node,
    "depends on the folder that the project is in, which differs between machines",
    fix,
  );
}

/** A parser reads one long text over and over, so the last answer is kept. */
let last = { text: "", holds: false };

export function holdsRoot(value: unknown): boolean {
  if (typeof value !== "string" || value.length < STAND_IN_MARK.length) return false;
  if (value !== last.text) last = { text: value, holds: value.includes(STAND_IN_MARK) };
  return last.holds;
}

/** What the real text is sure to start with, up to the root's first slash. */
function headOf(text: string): string {
  return holdsRoot(text) ? text.slice(0, text.indexOf(STAND_IN_MARK) + 1) : text;
}

/** What the real text is sure to end with. */
function tailOf(text: string): string {
  return holdsRoot(text) ? text.slice(text.indexOf("@", text.lastIndexOf(STAND_IN_MARK) + 2) + 1) : text;
}

/** Whether the two part at a place that is the same in the real texts. */
function orderIsKnown(a: unknown, b: unknown): boolean {
  if (typeof a !== "string" || typeof b !== "string" || !(holdsRoot(a) || holdsRoot(b))) return true;
  const upToTail = (text: string): string => text.slice(0, text.length - tailOf(text).length);
  if (a.startsWith(b) || b.startsWith(a) || upToTail(a) === upToTail(b)) return true;
  return !headOf(a).startsWith(headOf(b)) && !headOf(b).startsWith(headOf(a));
}

/** Whether two values that differ here may be equal with the real root. */
export function mayBeEqual(a: unknown, b: unknown): boolean {
  if (orderIsKnown(a, b)) return false;
  const [x, y] = [tailOf(a as string), tailOf(b as string)];
  return (holdsRoot(b) && x.endsWith(y)) || (holdsRoot(a) && y.endsWith(x));
}

/** Whether an operator on two primitives depends on the root. */
export function comparesRoot(token: string, a: unknown, b: unknown): boolean {
  return /^[=!]=/.test(token) ? mayBeEqual(a, b) : /^[<>]/.test(token) && !orderIsKnown(a, b);
}

/** Whether a search for `key` may find another of `keys` with the real root. */
export function mayFindOther(key: unknown, keys: () => Iterable<unknown>): boolean {
  const isPath = typeof key === "string" && (holdsRoot(key) || /^(?:file:)?\/./.test(key));
  return isPath && [...keys()].some((each) => mayBeEqual(key, each));
}

const { prototype: array } = Array;
const SEARCHES = new Set<unknown>([array.includes, array.indexOf, array.lastIndexOf]);
const ENCODERS = new Set<unknown>([Buffer.from, Buffer.byteLength, btoa, encodeURIComponent, escape, RegExp]);

/** Whether the result of a call of a built-in depends on the root. */
export function readsRoot({ fn, self, args, node }: BuiltinCall): boolean {
  const [first, second] = args;
  if (typeof self === "string") return [self, ...args].some(holdsRoot) && !isSafeOnText(fn.name, self, args, node);
  if (types.isRegExp(self)) return holdsRoot(first) && !(fn.name === "test" && staysInTail(self, first as string));
  if (types.isMap(self) || types.isSet(self))
    return /^(?:has|get|delete)$/.test(fn.name) && mayFindOther(first, () => self.keys());
  if (Array.isArray(self)) {
    if (SEARCHES.has(fn)) return mayFindOther(first, () => self);
    if ((fn !== array.sort && fn !== array.toSorted) || first !== undefined || !self.some(holdsRoot)) return false;
    const texts = self.filter((item) => typeof item === "string").sort();
    return texts.some((text, at) => !orderIsKnown(text, texts[at - 1]));
  }
  if (fn === Object.is) return mayBeEqual(first, second);
  if (fn === Object.hasOwn) return mayFindOther(second, () => Object.keys(Object(first)));
  return (ENCODERS.has(fn) || /^(?:update|hash)$/.test(fn.name)) && args.some(holdsRoot);
}

function isSafeOnText(method: string, text: string, [first, second]: unknown[], node: ts.Node): boolean {
  if (/^(?:concat|toString|valueOf|trim(?:Start|End)?)$/.test(method)) return true;
  const isReplace = /^replace(?:All)?$/.test(method);
  if (isReplace && !holdsRoot(text)) return !holdsRoot(first);
  if (method === "localeCompare") return orderIsKnown(text, first);
  const tail = tailOf(text);
  // Node loads no module from a folder that has a backslash in its name.
  if (types.isRegExp(first))
    return isReplace && typeof second === "string" && (first.source === "\\\\" || staysInTail(first, text));
  const next = callOnResult(node);
  if (method === "toLowerCase") return next.startsWith("endsWith(");
  const fromEnd = (index: unknown): boolean => typeof index === "number" && index < 0 && -index <= tail.length;
  if (method === "slice") return (first === 0 && fromEnd(second)) || (fromEnd(first) && second === undefined);
  if (method === "at") return fromEnd(first);
  if (typeof first !== "string" || (second !== undefined && !isReplace)) return false;
  if (method === "startsWith") return orderIsKnown(text, first);
  if (method === "endsWith") return !holdsRoot(first) && (first.length <= tail.length || !first.endsWith(tail));
  // No folder of a project has these in its name.
  if (/[\n{}\\]/.test(first) && !holdsRoot(first)) return isReplace || method === "split" || method === "includes";
  if (method === "includes") return text.startsWith(first) || tail.includes(first) || headOf(text).includes(first);
  if (method === "replace")
    return (
      text.startsWith(first) &&
      typeof second === "string" &&
      (first === "file://" || !holdsRoot(`/${text.slice(first.length)}`))
    );
  const taken = next === "pop()" ? 1 : Number(/^(?:at|slice)\(-([1-9])\)$/.exec(next)?.[1]);
  return method === "split" && first === "/" && taken < tail.split("/").length;
}

/** The text of the method call that is made at once on the result of `node`, such as `pop()`, or else "". */
function callOnResult({ parent }: ts.Node): string {
  const isCalled =
    ts.isPropertyAccessExpression(parent) && ts.isCallExpression(parent.parent) && parent.parent.expression === parent;
  return isCalled ? parent.parent.getText().slice(parent.name.getStart() - parent.parent.getStart()) : "";
}

/** Whether the pattern ends with `$`, and is too short to reach the root from there. */
function staysInTail({ source, multiline }: RegExp, text: string): boolean {
  const longest = source
    .replaceAll(/\[\w*\]|\\[./]/g, "x")
    .replaceAll(
      /\((?:\?:)?([\w|]*)\)/g,
      (_, choices: string) => choices.split("|").sort((a, b) => b.length - a.length)[0]!,
    )
    .replaceAll("?", "");
  return !multiline && /^[\w.-]*\$$/.test(longest) && longest.length - 1 <= tailOf(text).length;
}

/** Whether the last name in this path is that of the root, or of a folder above it. */
export function endsInRoot(file: string): boolean {
  return holdsRoot(file) && holdsRoot(`/${path.basename(file)}`);
}

/** Whether the way from one absolute path to another, which `path.relative` gave, is the same with the real root. */
export function isKnownWay(from: string, to: string, way: string): boolean {
  return holdsRoot(from) === holdsRoot(to) && !holdsRoot(`/${way}`);
}
