import fc from "fast-check";

const SYNTAX = [
  ...Array.from("'\"`\\$ \t\n\r*?[]{}()<>|&;#~!=-%_\x01\x7fa0é中🙂"),
  ..."$(echo) ${x} $1 $$ $q$ -- /* */ '' \\' \\n EOF \nEOF\n {{ds}} {%if%} ;DROP a[$(echo)] -n".split(" "),
];

/** Any text without NUL, rich in what is special to a shell, to SQL or to Jinja. */
export const awkwardText = fc.oneof(
  { weight: 4, arbitrary: fc.string({ unit: fc.constantFrom(...SYNTAX), maxLength: 12 }) },
  { weight: 1, arbitrary: fc.string({ unit: "binary" }).map((text) => text.replaceAll("\0", "")) },
);
