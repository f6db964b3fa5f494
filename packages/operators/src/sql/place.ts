import { isCode, type Token } from "./tokens.js";

const AFTER_SORT_KEY = /^(|,|\)|ASC|DESC|NULLS|LIMIT|OFFSET|HAVING|ORDER)$/;
const AFTER_CONDITION = /^(|\)|AND|OR|GROUP|ORDER|LIMIT|UNION|RETURNING)$/;
const AGGREGATE = /^(COUNT|SUM|AVG|MIN|MAX)$/;
const BEFORE_CONDITION = /^(WHERE|HAVING|AND|OR|NOT|ON)$/;
const BEFORE_CONSTANT = /^([<>=]|I?LIKE|GLOB|IN|BETWEEN|ZONE|INTERVAL|DATE|TIMESTAMP|SEPARATOR)$/;
const CLAUSE = /^(SELECT|FROM|WHERE|BY|HAVING|RETURNING|LIMIT|OFFSET|VALUES|SET|CONFLICT|DUPLICATE)$/;
const TAKES_FROM = /^(EXTRACT|SUBSTR(ING)?|TRIM|OVERLAY)$/;
/** A comparison with a constant, in tokens with spaces between them. */
const WITH_CONSTANT =
  /^(IS NOT NULL\b|([<>=!]( [>=])?|(NOT )?(BETWEEN|I?LIKE|IN( \()?)) (DATE |TIMESTAMP(TZ)? |- )?(['\d\0]|CURRENT_|NOW \())/;
/** What else is done to a column and seldom to a string: arithmetic, a test for truth, or a comparison with a bound. */
const WITH_COLUMN =
  /^([-+*/%] (?!INTERVAL|')|(IS( NOT)?|=) (TRUE|FALSE)\b|[<>=!]( [>=])? \( SELECT|([<>]( =)?|BETWEEN) (DATE\w*|STRFTIME|CURDATE|UTC_\w+) \()/;

/** Where a token stands in its statement. It moves through the tokens that are code, and gives them in capitals. */
export class Place {
  private readonly code: string[];
  private readonly brackets: string[] = [];
  /** For the statement and each open bracket, the position of the word that began its present clause. */
  private readonly clauses = [-1];
  private position = 0;
  private inBetween = false;
  private endsBetween = -1;

  constructor(tokens: readonly Token[]) {
    this.code = tokens.filter(isCode).map(({ text }) => text.toUpperCase());
  }

  /** Moves to the next token. */
  advance(): void {
    const token = this.near(0);
    const { clauses } = this;
    // The FROM of `EXTRACT(day FROM x)` and of `IS DISTINCT FROM` begins no clause.
    const isInExpression = token === "FROM" && (TAKES_FROM.test(this.opener) || this.near(-1) === "DISTINCT");
    if (token === "(") clauses.push(clauses.at(-1)!);
    else if (token === ")" && clauses.length > 1) clauses.pop();
    else if (CLAUSE.test(token) && !isInExpression) clauses.splice(-1, 1, this.position);
    if (token === "(" || token === "[") this.brackets.push(this.near(-1));
    else if (token === ")" || token === "]") this.brackets.pop();
    else if (token === "SELECT") this.brackets.splice(-1, 1, "SELECT");
    else if (token === "BETWEEN") this.inBetween = true;
    else if (token === "AND" && this.inBetween) [this.inBetween, this.endsBetween] = [false, this.position + 1];
    this.position++;
  }

  /** The token this far from the present one. */
  near(distance: number): string {
    return this.code[this.position + distance] ?? "";
  }

  /** The statement's first word. */
  get command(): string {
    return this.code[0] ?? "";
  }

  /** The token before the innermost open bracket, or the `SELECT` that began in it. */
  get opener(): string {
    return this.brackets.at(-1) ?? "";
  }

  /** Whether it is all that stands between two brackets. */
  get isAlone(): boolean {
    return this.near(-1) === "(" && this.near(1) === ")";
  }

  /** Whether it is cast to `json` or `jsonb`. */
  get isCastToJson(): boolean {
    const type = this.near(1) === ":" ? 3 : this.near(1) === "AS" && this.opener === "CAST" ? 2 : 0;
    return type > 0 && /^JSONB?$/.test(this.near(type)) && this.near(type + 1) !== "[";
  }

  /** Whether it is a whole item of an `ORDER BY` or `GROUP BY`. */
  get isSortKey(): boolean {
    if (!AFTER_SORT_KEY.test(this.near(1))) return false;
    let distance = -1;
    while (this.near(distance) === "," && distance > -100) {
      do distance--;
      while (distance > -100 && !/^(|,|\(|\)|BY|LIMIT)$/.test(this.near(distance)));
    }
    return this.near(distance) === "BY" && /^(ORDER|GROUP|PARTITION)$/.test(this.near(distance - 1));
  }

  /** Whether it is a whole condition, as in `WHERE x AND here`. */
  get isCondition(): boolean {
    const opens = /^(WHERE|HAVING|AND|OR)$/.test(this.near(-1)) && this.position !== this.endsBetween;
    return opens && AFTER_CONDITION.test(this.near(1));
  }

  /** Whether it follows `<`, `>`, `!=` or the like, where a string that was meant as SQL could match every row. */
  get isBound(): boolean {
    const operator = this.near(-1) === "=" ? this.near(-2) : this.near(-1);
    return /^([<>!]|BETWEEN)$/.test(operator) || this.position === this.endsBetween;
  }

  /** Whether people put a column here far more often than a constant, which the database would take all the same. */
  get isUsuallyColumn(): boolean {
    if (BEFORE_CONSTANT.test(this.near(-1)) || this.opener === "IN") return false;
    const start = this.clauses.at(-1)!;
    if (/^(BY|RETURNING)$/.test(this.code[start] ?? "")) return true;
    if (this.code[start] === "SELECT") return this.code[this.find(start, /^(FROM|WHERE|SELECT)$/)] === "FROM";
    const bracket = this.near(-1) === "DISTINCT" ? -2 : -1;
    if (this.near(bracket) === "(" && AGGREGATE.test(this.near(bracket - 1))) return true;
    // It may be the first argument of functions, as in `lower(here) = 'a'`.
    let [first, last] = [this.position, this.position];
    while (
      this.code[first - 1] === "(" &&
      /^\w+$/.test(this.code[first - 2] ?? "") &&
      !BEFORE_CONDITION.test(this.code[first - 2]!)
    )
      [first, last] = [first - 2, this.find(last, /^\)$/)];
    const before = this.code[first - (this.code[first - 1] === "(" ? 2 : 1)] ?? "";
    if (!BEFORE_CONDITION.test(before) || first === this.endsBetween) return false;
    const after = this.code.slice(last + 1, last + 7).join(" ");
    return WITH_CONSTANT.test(after) || WITH_COLUMN.test(after) || (before === "ON" && /^= \S+ \./.test(after));
  }

  /** The position of the first token after `from` that is `wanted` or closes its brackets. Inner brackets are passed over. */
  private find(from: number, wanted: RegExp): number {
    for (let at = from + 1, depth = 0; ; at++) {
      const token = this.code[at];
      if (token === undefined || (depth === 0 && (token === ")" || wanted.test(token)))) return at;
      depth += Number(token === "(") - Number(token === ")");
    }
  }

  /** Whether a table's name belongs here. */
  get isTable(): boolean {
    if (/^(COPY|VACUUM|LOAD)$/.test(this.command) && this.brackets.length === 0) return false;
    if (this.near(-1) !== "FROM") return /^(JOIN|INTO|UPDATE|TABLE|VIEW)$/.test(this.near(-1));
    return this.near(-2) !== "DISTINCT" && !TAKES_FROM.test(this.opener);
  }

  /** Whether the database would run a string that stands here, as SQL or as a shell command. */
  get runsText(): boolean {
    const before = this.near(-1);
    if (this.command === "DO") return this.position === 1 || this.code[1] === "LANGUAGE";
    if (this.command === "CREATE" && before === "AS") return !this.code.slice(1, 5).includes("MACRO");
    return this.command === "PREPARE" ? this.code[2] === "FROM" : before === "PROGRAM" || before === "IMMEDIATE";
  }
}
