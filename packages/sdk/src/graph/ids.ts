import type { SourcePosition } from "../manifest.js";
import type { Finding, Problem } from "./problems.js";

/** The most characters in an id, with its groups' prefixes. */
const LONGEST_ID = 250;
const SAFE_ID = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]*$/u;

/** What is wrong with an id, if anything. Ids appear in paths, URLs and commands. */
export function checkId(id: string): Finding | undefined {
  if (id.length > LONGEST_ID) {
    const message = `The id "${id.slice(0, 40)}…" has ${id.length} characters, and the limit is ${LONGEST_ID}.`;
    return { code: "invalid-id", message, fix: "Shorten it, or give its groups prefixIds: false.", field: "id" };
  }
  if (SAFE_ID.test(id)) return undefined;
  const fix = 'Use letters, digits, "_", "-" and ".", and start with a letter, a digit or "_".';
  return { code: "invalid-id", message: `${JSON.stringify(id)} cannot be an id.`, fix, field: "id" };
}

/** A request for an id. */
export interface IdRequest {
  /** Without prefixes. */
  label: string;
  /** Who chose it. A `default` yields a suffix to anything, a `declaration` only to its own repeats, a `call` never. */
  chosenBy: "default" | "declaration" | "call";
  /** What is being called: the same for repeats. */
  owner: unknown;
}

interface Claim {
  request: IdRequest;
  position: SourcePosition | undefined;
  repeats: number;
}

/** The ids of one DAG's tasks and groups, which share a namespace. */
export class Ids {
  readonly #claims = new Map<string, Claim>();

  constructor(private readonly report: (problem: Problem) => void) {}

  /** A free id: the one asked for, or that with `__1`, `__2` and so on. */
  claim(prefix: string, request: IdRequest, position: SourcePosition | undefined): string {
    const wanted = prefix + request.label;
    const first = this.#claims.get(wanted);
    let id = wanted;
    if (first) {
      if (clashes(first.request, request)) {
        this.report({
          code: "duplicate-id",
          message: `The id "${wanted}" is used twice.`,
          fix: "Give one of the two another id, or put it in a group.",
          positions: [position, first.position].filter((place) => place !== undefined),
        });
      }
      while (this.#claims.has(id)) id = `${wanted}__${++first.repeats}`;
    }
    const wrong = checkId(request.label) ?? (id.length > LONGEST_ID ? checkId(id) : undefined);
    if (wrong) this.report({ ...wrong, positions: position ? [position] : [] });
    this.#claims.set(id, { request, position, repeats: 0 });
    return id;
  }
}

function clashes(first: IdRequest, second: IdRequest): boolean {
  if (first.chosenBy === "call" || second.chosenBy === "call") return true;
  return first.owner !== second.owner && (first.chosenBy !== "default" || second.chosenBy !== "default");
}
