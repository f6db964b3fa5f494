/** Built-ins that are pure with some arguments, and with others read the clock, the time zone, the locale or the project's folder. */
import { types } from "node:util";
import { isIntrinsic } from "./members.js";
import type { BuiltinCall } from "./natives.js";
import { dependsOnRoot, readsRoot } from "./project/root-reads.js";
import { isObject, Unknown, unknownAt } from "./unknown.js";

const DATE_WITH_ZONE = /^\d{4}(-\d\d){0,2}$|\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|GMT|UTC|(GMT|UTC)?[+-]\d\d:?\d\d)$/;

/** A language for each order of the Latin alphabet that CLDR has, and a few that put another script first. */
const LANGUAGES =
  "en af az br bs ceb cs cy da de-AT dsb ee en-US-u-va-posix eo es et ff fi fil fo fr-CA fy gl ha haw hr hsb hu ig is " +
  "kl lkt ln lt lv mt nb om pl ro se sk sl smn sq sr-Latn sv tk to tr uz vi wae wo yo ar el he hi ja ko ru th zh";
const CASE_CHANGES = new Set<unknown>([String.prototype.toLocaleLowerCase, String.prototype.toLocaleUpperCase]);
let collators: Intl.Collator[] | undefined;

/** The result of the call, if with these arguments it depends on the machine. */
export function impurityOf(call: BuiltinCall): Unknown | undefined {
  const { fn, self, args, machine, node, newTarget } = call;
  // A `Stop` makes the caller allow for the callback or the write that is left out.
  if (readsRoot(call)) return machine.need(dependsOnRoot(node), node, "This call");
  if (fn === Date && (!newTarget || args.length === 0)) return unknownAt("clock", node, "reads the clock");
  if ((fn === Date && args.length > 1) || ((fn === Date || fn === Date.parse) && mayBeLocalTime(args[0]))) {
    const fix = 'Name the zone: new Date("2030-01-31T06:00:00Z").';
    const unknown = unknownAt("locale", node, "depends on the machine's time zone", fix);
    // Turning an object into a number may run its code, which a `Stop` makes the caller allow for.
    return args.some((arg) => isObject(arg) && !(arg instanceof Unknown))
      ? machine.need(unknown, node, "This call")
      : unknown;
  }
  if (fn === String.prototype.localeCompare && args[1] === undefined && !sortsAlikeEverywhere(self, args[0], args[2]))
    return unknownAt("locale", node, "depends on the machine's locale", 'Name the locale: a.localeCompare(b, "en").');
  if (CASE_CHANGES.has(fn) && args[0] === undefined && !casesAlikeEverywhere(fn, self))
    return unknownAt(
      "locale",
      node,
      "depends on the machine's locale",
      'Name the locale, such as "en", in the call or in the options of the package.',
    );
  if (
    fn === Function.prototype.toString &&
    typeof self === "function" &&
    (machine.heap.code.has(self) || !isIntrinsic(self))
  )
    return unknownAt("unsupported", node, "reads a function's text, which changes when it is bundled");
  return undefined;
}

function mayBeLocalTime(value: unknown): boolean {
  if (isObject(value)) return !types.isDate(value) && !(value instanceof Unknown);
  return typeof value === "string" && !DATE_WITH_ZONE.test(value) && !Number.isNaN(Date.parse(value));
}

/** Whether every language puts the two in the same order, as it does most names in lower case. */
function sortsAlikeEverywhere(a: unknown, b: unknown, options: unknown): boolean {
  if (a instanceof Unknown || b instanceof Unknown) return true;
  if (typeof a !== "string" || typeof b !== "string" || options !== undefined || /[^ -~]/.test(a + b)) return false;
  collators ??= LANGUAGES.split(" ").map((language) => new Intl.Collator(language));
  const order = a.localeCompare(b);
  return collators.every((collator) => collator.compare(a, b) === order);
}

/** Whether the languages that have case rules of their own all give the same text. Turkish has a dotless i. */
function casesAlikeEverywhere(change: Function, text: unknown): boolean {
  if (typeof text !== "string") return text instanceof Unknown;
  return ["az", "el", "hy", "lt", "tr"].every((language) => change.call(text, language) === change.call(text, "en"));
}
