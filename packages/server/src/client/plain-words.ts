/** Rewords what zod says of a wrong field. The server does so for its own fields, and the web app for those of a DAG's schemas. */

const KINDS: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  bigint: "a whole number",
  boolean: "true or false",
  array: "a list",
  tuple: "a list",
  object: "an object",
  record: "an object",
  date: "a date",
};
const COMPARISONS: Record<string, string> = {
  ">=": "at least",
  "<=": "at most",
  ">": "more than",
  "<": "less than",
  "exactly ": "exactly",
};

function outOfRange(side: string, origin: string, sign: string, bound: string, unit?: string): string {
  const big = side === "big";
  if (origin === "date") return `This is too ${big ? "late. Enter an earlier" : "early. Enter a later"} date.`;
  const amount =
    /^-?\d+$/.test(bound) && Number.isSafeInteger(Number(bound)) ? Number(bound).toLocaleString("en") : bound;
  const limit = `${COMPARISONS[sign]} ${amount}`;
  if (!unit) return `This is too ${big ? "large" : "small"}. Enter ${limit}.`;
  return `This is too ${big ? "long" : "short"}. Enter ${limit} ${bound === "1" ? unit.replace(/s$/, "") : unit}.`;
}

/** The first pattern that matches a message gives its groups to the function beside it. */
const REWORDINGS: [RegExp, (...groups: string[]) => string][] = [
  [/^Invalid input: expected \w+, received undefined$/, () => "Enter a value."],
  [/^Invalid input: expected (\w+), received \S+$/, (kind) => `Enter ${KINDS[kind] ?? kind}.`],
  [/^Invalid input: expected (.+)$/, (value) => `Enter ${value}.`],
  [/^Too (big|small): expected (\w+) to (?:be|have) ([<>]=?|exactly )(\S+)(?: (.+))?$/, outOfRange],
  [/^Invalid (?:string|number): must (.+)$/, (rule) => `It must ${rule}.`],
  [
    /^Invalid (?:option: expected one of|discriminator value\. Expected) (.+)$/,
    (values) => `Choose one of ${values.replaceAll(/ ?\| ?/g, ", ")}.`,
  ],
  [
    /^Invalid (email address|URL|[UG]UID\w*|ISO \w+|IPv[46] \w+|JWT|base64\S* string)$/,
    (format) => `Enter a valid ${format}.`,
  ],
  [/^Unrecognized keys?: (.+)$/, (keys) => `There is no place for ${keys}. Check the spelling.`],
  [
    /^Invalid (?:input|(?:key|value) in \w+)$/,
    () => "This fits none of the allowed types. Check it against the schema.",
  ],
];

/** One of zod's own messages, without its signs and type names. Any other message stays. */
export function inPlainWords(message: string): string {
  for (const [pattern, reword] of REWORDINGS) {
    const match = pattern.exec(message);
    if (match) return reword(...match.slice(1));
  }
  return message;
}
