/** Parses a template's statements. */
import { suggest } from "../suggest.js";
import {
  CAPTURED,
  flatten,
  type Assignment,
  type Expression,
  type Macro,
  type Parameter,
  type Statement,
} from "./ast.js";
import { ExpressionParser } from "./expressions.js";
import { TemplateSyntaxError, tokenize } from "./tokens.js";

const TAGS = "if for set with do macro call filter include import from extends block raw break continue".split(" ");

class TemplateParser extends ExpressionParser {
  private isInLoop = false;

  /** The statements up to the end of the text, or up to a tag in `ends`, of which only `{%` is taken. */
  statements(ends: readonly string[] = [], opening = 0): Statement[] {
    const body: Statement[] = [];
    for (let token; (token = this.take()).kind !== "end";) {
      const { kind, text, offset } = token;
      if (kind === "text") {
        body.push({ type: "text", text, offset });
      } else if (text === "{{") {
        body.push({ type: "output", value: this.tuple(), offset });
        this.expect("}}");
      } else {
        if (ends.some((end) => this.sees(end))) return body;
        body.push(this.statement(offset, ends.at(-1)));
        this.expect("%}");
      }
    }
    const end = ends.at(-1);
    if (end) throw new TemplateSyntaxError(`{% ${end.slice("end".length)} %} has no {% ${end} %}.`, opening);
    return body;
  }

  /** The rest of an opening tag, and the statements after it. The last of `ends` closes the block. */
  private body(opening: number, ends: readonly string[], isInLoop = this.isInLoop): Statement[] {
    this.accept(":");
    this.expect("%}");
    const outer = this.isInLoop;
    this.isInLoop = isInLoop;
    const body = this.nested(() => this.statements(ends, opening));
    this.isInLoop = outer;
    return body;
  }

  private closedBody(opening: number, end: string, isInLoop = false): Statement[] {
    const body = this.body(opening, [end], isInLoop);
    this.take();
    return body;
  }

  private statement(offset: number, awaited: string | undefined): Statement {
    const tag = this.name();
    switch (tag) {
      case "if":
        return this.condition(offset);
      case "for":
        return this.loop(offset);
      case "break":
      case "continue":
        if (this.isInLoop) return { type: tag, offset };
        throw new TemplateSyntaxError(`{% ${tag} %} is outside a loop.`, offset);
      case "set": {
        const target = this.tuple(() => this.target(true));
        return { type: "set", target, value: this.accept("=") ? this.tuple() : this.capture(offset, "endset"), offset };
      }
      case "filter":
        return { type: "output", value: this.capture(offset, "endfilter"), offset };
      case "do":
        return { type: "do", value: this.tuple(), offset };
      case "with":
        return this.scope(offset);
      case "macro": {
        const name = this.name();
        const value = this.macro(name, this.parameters(), this.closedBody(offset, "endmacro"), offset);
        return { type: "set", target: { type: "name", name, offset }, value, offset };
      }
      case "call":
        return this.callBlock(offset);
      case "include": {
        const [file, ignoresMissing] = [this.expression(), this.accept("ignore", "missing")];
        return { type: "include", file, ignoresMissing, withContext: this.context() ?? true, offset };
      }
      case "import":
      case "from":
        return this.imports(tag, offset);
      case "extends":
        return { type: "extends", file: this.expression(), offset };
      case "block": {
        const [name, isScoped] = [this.name(), this.accept("scoped")];
        const body = this.closedBody(offset, "endblock");
        this.accept(name);
        return { type: "block", name, isScoped, body, offset };
      }
    }
    if (!/^(end|else$|elif$)/.test(tag)) {
      throw new TemplateSyntaxError(`{% ${tag} %} is not supported. ${suggest(tag, TAGS)}`, offset);
    }
    const problem = awaited ? `Expected {% ${awaited} %}, not {% ${tag} %}.` : `{% ${tag} %} belongs to no block.`;
    throw new TemplateSyntaxError(problem, offset);
  }

  private condition(offset: number): Statement {
    const first: Statement[] = [];
    let branch = first;
    do {
      const test = this.tuple(() => this.disjunction());
      const otherwise: Statement[] = [];
      branch.push({ type: "if", test, body: this.body(offset, ["elif", "else", "endif"]), otherwise, offset });
      branch = otherwise;
    } while (this.accept("elif"));
    if (this.accept("else")) for (const statement of this.body(offset, ["endif"])) branch.push(statement);
    this.take();
    return first[0] as Statement;
  }

  private loop(offset: number): Statement {
    const target = this.tuple(() => this.target());
    this.expect("in");
    const iterable = this.tuple(() => this.disjunction());
    const test = this.accept("if") ? this.expression() : undefined;
    const isRecursive = this.accept("recursive");
    const body = this.body(offset, ["else", "endfor"], true);
    const otherwise = this.accept("else") ? this.body(offset, ["endfor"]) : [];
    this.take();
    return { type: "for", target, iterable, test, isRecursive, body, otherwise, offset };
  }

  /** What is assigned to: a name, several in brackets, or a field of a namespace. */
  private target(allowsField = false): Expression {
    const { offset, text } = this.peek();
    if (this.accept("(")) {
      const inner = this.nested(() => this.tuple(() => this.target()));
      this.expect(")");
      return inner;
    }
    if (/^([Tt]rue|[Ff]alse|[Nn]one)$/.test(text)) this.refuse("a name");
    const object: Expression = { type: "name", name: this.name(), offset };
    return allowsField && this.accept(".") ? { type: "attribute", object, name: this.name(), offset } : object;
  }

  private capture(offset: number, end: string): Expression {
    let value: Expression = { type: "name", name: CAPTURED, offset };
    if (end === "endfilter") value = this.filter(value);
    while (this.accept("|")) value = this.filter(value);
    return { type: "capture", body: this.closedBody(offset, end), value, offset };
  }

  private scope(offset: number): Statement {
    const assignments: Assignment[] = [];
    while (!this.sees("%}")) {
      if (assignments.length > 0) this.expect(",");
      const target = this.tuple(() => this.target());
      this.expect("=");
      assignments.push({ type: "set", target, value: this.expression(), offset });
    }
    return { type: "with", assignments, body: this.closedBody(offset, "endwith", this.isInLoop), offset };
  }

  private parameters(): Parameter[] {
    this.expect("(");
    return this.separated(")", () => {
      const [{ offset }, name] = [this.peek(), this.name()];
      return { type: "parameter", name, fallback: this.accept("=") ? this.expression() : undefined, offset };
    });
  }

  private macro(name: string, parameters: Parameter[], body: Statement[], offset: number): Macro {
    const mentions = new Set(flatten(body).flatMap((node) => (node.type === "name" ? [node.name] : [])));
    return { type: "macro", name, parameters, body, mentions, offset };
  }

  private callBlock(offset: number): Statement {
    const parameters = this.sees("(") ? this.parameters() : [];
    const call = this.expression();
    if (call.type !== "call") this.refuse("a call of a macro");
    const value = this.macro("caller", parameters, this.closedBody(offset, "endcall"), offset);
    call.args.push({ type: "argument", keyword: "caller", value, offset });
    return { type: "output", value: call, offset };
  }

  private context(): boolean | undefined {
    if (this.accept("with", "context")) return true;
    return this.accept("without", "context") ? false : undefined;
  }

  private imports(tag: "import" | "from", offset: number): Statement {
    const file = this.expression();
    this.expect(tag === "import" ? "as" : "import");
    const names = [];
    do {
      const name = this.name();
      names.push(tag === "import" ? { alias: name } : { name, alias: this.accept("as") ? this.name() : name });
    } while (tag === "from" && this.accept(",") && !this.sees("with", "context"));
    return { type: "import", file, names, withContext: this.context() ?? false, offset };
  }
}

/** Parses a template, or throws a `TemplateSyntaxError`. */
export function parseTemplate(source: string): Statement[] {
  return new TemplateParser(tokenize(source)).statements();
}
