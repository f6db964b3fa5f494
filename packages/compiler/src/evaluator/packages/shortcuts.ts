/**
 * Edits to the text of popular packages. None changes a result. Most remove code that reads the clock or the
 * environment, or keeps a cache, and so would make the package's functions unknown.
 */

type Shortcut = [pattern: RegExp, replacement: string];

const LODASH: Shortcut[] = [
  // This reads the clock to decide whether to give a wrapper a `toString` of its own.
  [/function shortOut\(func\) \{/, "$& return function (wrapper) { return wrapper; };"],
  // This lists a wrapper's arguments in that `toString`.
  [/function setWrapToString\(wrapper, reference, bitmask\) \{/, "$& return wrapper;"],
  // This looks for a fake clock.
  [/ctxNow = Date &&/, "ctxNow = false &&"],
  // This caches parsed property paths.
  [/function memoizeCapped\(func\) \{/, "$& return func;"],
  // This looks for faults of Internet Explorer.
  [/if \(\(DataView && getTag\(new DataView/, "if (false) $&"],
];

const SHORTCUTS: Record<string, Shortcut[]> = {
  lodash: LODASH,
  "lodash-es": [
    ...LODASH,
    // It claims to have no side effects, but a chain has its methods only once lodash.default.js has run.
    [/(?<=export \{ default as (lodash|wrapperLodash) \} from )'\.\/wrapperLodash\.js'/g, "'./lodash.default.js'"],
    [
      /export \{ default as chain \} from '\.\/chain\.js';(?=[^]*'\.\/lodash\.default\.js')/,
      "import all from './lodash.default.js'; export const { chain } = all;",
    ],
  ],
  // This reads the clock, and the next statement sets the time.
  "@date-fns/utc": [[/super\(\);(?=\s*this\.setTime\()/, "super(0);"]],
  // This finds an invalid date by its text, which is local time.
  dayjs: [[/!\(this\.\$d\.toString\(\) ?=== ?[\w.]+\)/, "!isNaN(this.$$d)"]],
  // This decides whether to log.
  semver: [[/const debug = \(/, "$&false &&"]],
};

/** The text to interpret for a file of the package. Every line keeps its number. */
export function withShortcuts(name: string, text: string): string {
  // Packages such as `lodash.merge` are copies of parts of lodash.
  const shortcuts = new Map(Object.entries(SHORTCUTS)).get(name.replace(/^lodash\..*/, "lodash")) ?? [];
  return shortcuts.reduce((edited, [pattern, replacement]) => edited.replace(pattern, replacement), text);
}
