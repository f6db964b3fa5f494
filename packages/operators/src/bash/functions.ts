import type { ShellFunction } from "./evaluated.js";

const CLOSERS = new Map(
  Object.entries({
    "{": "}",
    "(": ")",
    if: "fi",
    case: "esac",
    for: "done",
    select: "done",
    while: "done",
    until: "done",
  }),
);

/** A compound command that is open. */
interface Block {
  closer: string;
  /** The function whose body it is. */
  body: ShellFunction | undefined;
}

/** Follows which function a scanner is in. */
export class FunctionTracker {
  private readonly blocks: Block[] = [];
  private expectsBody = false;
  private afterBody = false;

  /** The innermost function at this point. */
  get current(): ShellFunction | undefined {
    return this.afterBody ? {} : this.blocks.findLast(({ body }) => body)?.body;
  }

  /** Notes `name()` or `function name`. */
  header(): void {
    this.expectsBody = true;
  }

  /** Notes a parenthesis, or a word that starts a command, which ends at `end`. */
  token(text: string, end: number): void {
    const closer = CLOSERS.get(text);
    const body = this.expectsBody ? (text === "{" || text === "(" ? { bodyStart: end } : {}) : undefined;
    this.expectsBody = false;
    if (closer) this.blocks.push({ closer, body });
    else if (text === this.blocks.at(-1)?.closer) this.afterBody = this.blocks.pop()?.body !== undefined;
  }

  /** Notes the end of a command, and so of the redirections that belong to a function. */
  endCommand(): void {
    this.afterBody = false;
  }
}
