/** Parses expressions, with Jinja's precedence. */
import type { Applied, Argument, Expression, Literal } from "./ast.js";
import { LITERAL_HINT, TemplateSyntaxError, type Token } from "./tokens.js";

const DEEPEST_NESTING = 100;
const LONGEST_CHAIN = 500;
const CONSTANTS = new Map<string, boolean | null>(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);
const COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "in"];
/** From the loosest to the tightest. All group from the left, even `**`. */
const ARITHMETIC = [["+", "-"], ["~"], ["*", "/", "//", "%"], ["**"]];

export class ExpressionParser {
  private position = 0;
  private depth = 0;

  constructor(private readonly tokens: readonly Token[]) {}

  protected peek(ahead = 0): Token {
    return this.tokens[Math.min(this.position + ahead, this.tokens.length - 1)] as Token;
  }

  protected take(): Token {
    const token = this.peek();
    this.position++;
    return token;
  }

  /** Whether these words or signs come next. */
  protected sees(...texts: string[]): boolean {
    return texts.every((text, ahead) => {
      const token = this.peek(ahead);
      return token.text === text && token.kind !== "string" && token.kind !== "text";
    });
  }

  protected accept(...texts: string[]): boolean {
    const isNext = this.sees(...texts);
    if (isNext) this.position += texts.length;
    return isNext;
  }

  protected expect(text: string): void {
    if (!this.accept(text)) this.refuse(`"${text}"`);
  }

  protected name(): string {
    return this.peek().kind === "name" ? this.take().text : this.refuse("a name");
  }

  protected refuse(expected: string): never {
    const { kind, text, offset } = this.peek();
    const tag = this.tokens.slice(0, this.position + 1).findLast((token) => token.kind === "open");
    const found = kind === "string" ? "a string" : `"${text}"`;
    const message = `This tag is not valid Jinja: expected ${expected}, not ${found}. ${LITERAL_HINT}`;
    throw new TemplateSyntaxError(message, tag?.offset ?? offset);
  }

  protected nested<T>(parse: () => T): T {
    if (++this.depth > DEEPEST_NESTING) {
      throw new TemplateSyntaxError(`Blocks and brackets nest more than ${DEEPEST_NESTING} deep.`, this.peek().offset);
    }
    const parsed = parse();
    this.depth--;
    return parsed;
  }

  /** Items with commas between them, up to and including `closing`. */
  protected separated<T>(closing: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.accept(closing)) {
      items.push(item());
      if (!this.sees(closing) && !this.accept(",")) this.refuse(`"," or "${closing}"`);
    }
    return items;
  }

  /** One item, or a tuple of several that needs no brackets. */
  protected tuple(item = (): Expression => this.expression()): Expression {
    const first = item();
    if (!this.sees(",")) return first;
    const items = [first];
    while (this.accept(",") && this.peek().kind !== "close" && !this.sees(")") && !this.sees("in")) items.push(item());
    return { type: "tuple", items, offset: first.offset };
  }

  protected expression(): Expression {
    return this.nested(() => {
      let node = this.disjunction();
      while (this.accept("if")) {
        const test = this.disjunction();
        const alternate = this.accept("else") ? this.expression() : undefined;
        node = { type: "conditional", test, consequent: node, alternate, offset: node.offset };
      }
      return node;
    });
  }

  /** An expression without `if`. */
  protected disjunction(): Expression {
    return this.chain(["or"], () => this.chain(["and"], () => this.negation()));
  }

  private chain(operators: readonly string[], operand: () => Expression): Expression {
    let left = operand();
    for (let operator, count = 0; (operator = operators.find((each) => this.accept(each))); count++) {
      if (count === LONGEST_CHAIN) {
        throw new TemplateSyntaxError(`An expression has more than ${LONGEST_CHAIN} operators in a row.`, left.offset);
      }
      left = { type: "binary", operator, left, right: operand(), offset: left.offset };
    }
    return left;
  }

  private negation(): Expression {
    const { offset } = this.peek();
    if (!this.accept("not")) return this.comparison();
    return { type: "unary", operator: "not", operand: this.nested(() => this.negation()), offset };
  }

  private comparison(): Expression {
    const first = this.arithmetic(0);
    const operands = [first];
    const operators: string[] = [];
    for (;;) {
      const operator = this.accept("not", "in") ? "not in" : COMPARISONS.find((each) => this.accept(each));
      if (!operator) break;
      operators.push(operator);
      operands.push(this.arithmetic(0));
    }
    return operators.length > 0 ? { type: "comparison", operators, operands, offset: first.offset } : first;
  }

  private arithmetic(level: number): Expression {
    const operators = ARITHMETIC[level];
    return operators ? this.chain(operators, () => this.arithmetic(level + 1)) : this.piped(this.signed());
  }

  private signed(): Expression {
    const { text, offset } = this.peek();
    if (!this.accept("-") && !this.accept("+")) return this.postfix(this.primary());
    return { type: "unary", operator: text, operand: this.nested(() => this.signed()), offset };
  }

  private primary(): Expression {
    const { kind, text, offset } = this.peek();
    const literal = (value: Literal["value"]): Literal => ({ type: "literal", value, offset });
    if (kind === "name") {
      const constant = CONSTANTS.get(this.take().text);
      return constant === undefined ? { type: "name", name: text, offset } : literal(constant);
    }
    if (kind === "string") {
      let joined = "";
      while (this.peek().kind === "string") joined += this.take().text;
      return literal(joined);
    }
    if (kind === "integer") return literal(BigInt(this.take().text.replaceAll("_", "")));
    if (kind === "float") return literal(Number(this.take().text.replaceAll("_", "")));
    if (this.accept("(", ")")) return { type: "tuple", items: [], offset };
    if (this.accept("(")) {
      const inner = this.tuple();
      this.expect(")");
      return inner;
    }
    if (this.accept("[")) return { type: "list", items: this.separated("]", () => this.expression()), offset };
    if (!this.accept("{")) this.refuse("a value");
    const entries = this.separated("}", (): [Expression, Expression] => {
      const key = this.expression();
      this.expect(":");
      return [key, this.expression()];
    });
    return { type: "dict", entries, offset };
  }

  private postfix(start: Expression): Expression {
    for (let object = start; ;) {
      if (this.accept(".")) {
        const { kind, offset } = this.peek();
        object =
          kind === "integer"
            ? { type: "item", object, key: this.primary(), offset }
            : { type: "attribute", object, name: this.name(), offset };
      } else if (this.accept("[")) object = this.subscript(object);
      else if (this.sees("(")) object = { type: "call", callee: object, args: this.args(), offset: object.offset };
      else return object;
    }
  }

  private subscript(object: Expression): Expression {
    const { offset } = this.peek();
    const none: Literal = { type: "literal", value: null, offset };
    const key = this.sees(":") ? none : this.tuple();
    const bounds = [key];
    while (bounds.length < 3 && this.accept(":")) {
      bounds.push(this.sees(":") || this.sees("]") ? none : this.expression());
    }
    this.expect("]");
    return bounds.length > 1 ? { type: "slice", object, bounds, offset } : { type: "item", object, key, offset };
  }

  /** The arguments in brackets, if a bracket comes next. */
  private args(): Argument[] {
    if (!this.accept("(")) return [];
    const keywords = new Set<string>();
    return this.separated(")", () => {
      const { kind, text, offset } = this.peek();
      if (this.accept("*") || this.accept("**")) {
        return { type: "argument", keyword: text, value: this.expression(), offset };
      }
      if (kind === "name" && !keywords.has(text) && this.accept(text, "=")) {
        keywords.add(text);
        return { type: "argument", keyword: text, value: this.expression(), offset };
      }
      if (keywords.size > 0) this.refuse("a new keyword argument");
      return { type: "argument", value: this.expression(), offset };
    });
  }

  /** The filters and tests that follow an operand. */
  private piped(start: Expression): Expression {
    for (let node = start; ;) {
      if (this.accept("|")) node = this.filter(node);
      else if (this.accept("is")) node = this.test(node);
      else if (this.sees("(")) node = { type: "call", callee: node, args: this.args(), offset: node.offset };
      else return node;
    }
  }

  protected filter(operand: Expression): Applied<"filter"> {
    const { offset } = this.peek();
    return { type: "filter", name: this.name(), operand, args: this.args(), offset };
  }

  private test(operand: Expression): Expression {
    const isNegated = this.accept("not");
    const { offset } = this.peek();
    const name = this.name();
    const startsValue =
      ["name", "string", "integer", "float"].includes(this.peek().kind) || this.sees("[") || this.sees("{");
    const hasBareArgument = startsValue && !["else", "or", "and"].some((word) => this.sees(word));
    const args: Argument[] = hasBareArgument
      ? [{ type: "argument", value: this.postfix(this.primary()), offset }]
      : this.args();
    const test: Expression = { type: "test", name, operand, args, offset };
    return isNegated ? { type: "unary", operator: "not", operand: test, offset } : test;
  }
}
