import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { cannotBind, HOLE, markHoles, valueText, type Fragment, type Hole } from "../fragment.js";
import { encodeMasked } from "../masking.js";
import { NUMBER, type Site } from "./evaluated.js";
import { Scanner } from "./scanner.js";

/** A script that refers to its values as variables. */
export interface BoundScript {
  script: string;
  /** Shell code that sets those variables. */
  assignments: string;
  /** The script with its values in place, for people to read. */
  shown: string;
}

const DELIMITER = "TASKFLOW_END_OF_DOCUMENT";

/** Nothing is special in single quotes but the quote itself. `set -x` and many programs print a value this way too. */
const quote = (text: string): string => `'${encodeMasked(text, (plain) => plain.replaceAll("'", `'\\''`))}'`;

/** The words that a value stands for: a list's items outside quotes, and otherwise one. */
function wordsOf(hole: Hole, { quoting, prefix }: Site): string[] {
  const { value } = hole;
  if (!Array.isArray(value) && !(value instanceof Set)) return [prefix + hole.text()];
  const words = [...value].flat(Infinity).map(valueText);
  if (quoting === "none" && !prefix) return words;
  return [prefix + (hole.fromTemplate ? hole.text() : words.join(" "))];
}

function checkedWords(source: string, hole: Hole, site: Site): string[] {
  if (site.refusal) throw cannotBind(source, site.at, site.refusal);
  let words: string[];
  try {
    words = wordsOf(hole, site);
  } catch (error) {
    throw cannotBind(source, site.at, messageOf(error));
  }
  const { rule } = site;
  if (rule && !words.every((word) => rule.pattern.test(word))) throw cannotBind(source, site.at, rule.reason);
  if (words.some((word) => word.includes(HOLE))) {
    throw cannotBind(source, site.at, "A shell cannot hold a NUL character. Pass such data in a file.");
  }
  return words;
}

/** What is written in a value's place. */
function reference({ quoting }: Site, name: string, words: readonly string[]): string {
  if (quoting === "double") return `\${${name}}`;
  if (quoting === "single") return `'"\${${name}}"'`;
  if (quoting === "ansi") return `'"\${${name}}"$'`;
  if (quoting === "range") return words.join("");
  if (quoting !== "digits") return words.length === 1 ? `"\${${name}}"` : `\${${name}+"\${${name}[@]}"}`;
  // Bash would read 010 as octal, and a-(-1) without its parentheses as a decrement.
  const number = BigInt(words.join(""));
  return number < 0 ? `(${number})` : String(number);
}

/** Turns a command's values into variables, or throws for one, there or in `env`, that cannot stay text where it stands. */
export function bindScript(fragment: Fragment, env: NodeJS.ProcessEnv): BoundScript {
  const { source, holes } = markHoles(fragment);
  const { sites, literalDocuments, evaluated } = new Scanner(source);
  for (const [name, value] of Object.entries(env)) {
    if (!value || !evaluated.names.has(name) || NUMBER.pattern.test(value)) continue;
    throw new TaskflowError("invalid", `env.${name}: ${NUMBER.reason}`);
  }
  const script = source.split("");
  const shown = source.split("");

  // A literal here-document becomes one that expands, with all but the values escaped.
  for (const { delimiter, body, end } of literalDocuments) {
    for (let at = body[0]; at < body[1]; at++) if ("\\$`".includes(source.charAt(at))) script[at] = `\\${script[at]}`;
    script.fill("", ...delimiter).fill("", body[1], end)[delimiter[0]] = DELIMITER;
    script[body[1]] = DELIMITER + (body[1] === end ? source.charAt(end) : "");
  }

  const assignments: string[] = [];
  for (const [at, hole] of holes) {
    const site = sites.get(at);
    if (!site) throw cannotBind(source, at, "The quoting around this value is not understood. Pass it in `env`.");
    script[at] = shown[at] = "";
    if (site.quoting === "comment") continue;
    const words = checkedWords(source, hole, site);
    const name = `__taskflow_${assignments.length}`;
    assignments.push(`${name}=${words.length === 1 ? quote(words.join("")) : `(${words.map(quote).join(" ")})`}`);
    script[at] = reference(site, name, words);
    shown[at] = words
      .map((word) => (site.quoting !== "none" || /^[\w./:=@,+-]+$/.test(word) ? word : `'${word}'`))
      .join(" ");
    if (site.prefix) script[at - 1] = shown[at - 1] = "";
  }
  return { script: script.join(""), assignments: assignments.join("\n"), shown: shown.join("") };
}
