/** The nodes that @huggingface/jinja parses to. It exports neither their classes nor a union of them. */

export interface Identifier {
  type: "Identifier";
  value: string;
}
export interface Call {
  type: "CallExpression";
  callee: Expression;
  args: Argument[];
}
export interface Member {
  type: "MemberExpression";
  object: Expression;
  property: Expression | Slice;
  computed: boolean;
}
export interface Slice {
  type: "SliceExpression";
  start?: Expression;
  stop?: Expression;
  step?: Expression;
}
export interface Keyword {
  type: "KeywordArgumentExpression";
  key: Identifier;
  value: Expression;
}
export type Argument =
  | Expression
  | Keyword
  | { type: "SpreadExpression"; argument: Expression }
  | { type: "KeywordSpreadExpression"; argument: Expression };

export type Expression =
  | Identifier
  | Call
  | Member
  /** Also the text between tags. */
  | { type: "StringLiteral"; value: string }
  | { type: "IntegerLiteral" | "FloatLiteral"; value: number }
  | { type: "ArrayLiteral" | "TupleLiteral"; value: Expression[] }
  | { type: "ObjectLiteral"; value: Map<Expression, Expression> }
  | { type: "BinaryExpression"; operator: { value: string }; left: Expression; right: Expression }
  | { type: "UnaryExpression"; operator: { value: string }; argument: Expression }
  | { type: "FilterExpression"; operand: Expression; filter: Identifier | Call }
  | { type: "TestExpression"; operand: Expression; negate: boolean; test: Identifier }
  /** `lhs if test`, with no `else`. */
  | { type: "SelectExpression"; lhs: Expression; test: Expression }
  | { type: "Ternary"; condition: Expression; trueExpr: Expression; falseExpr: Expression };

export interface For {
  type: "For";
  loopvar: Expression;
  iterable: Expression;
  body: Statement[];
  defaultBlock: Statement[];
}
export interface Macro {
  type: "Macro";
  name: Identifier;
  args: (Identifier | Keyword)[];
  body: Statement[];
}

export type Statement =
  | Expression
  | For
  | Macro
  | { type: "If"; test: Expression; body: Statement[]; alternate: Statement[] }
  | { type: "Set"; assignee: Expression; value: Expression | null; body: Statement[] }
  | { type: "Break" }
  | { type: "Continue" };

/** The name and arguments of `| name` or `| name(args)`. */
export function filterCall(filter: Identifier | Call): { name: string; args: Argument[] } {
  if (filter.type === "Identifier") return { name: filter.value, args: [] };
  return { name: filter.callee.type === "Identifier" ? filter.callee.value : "", args: filter.args };
}

/** `b`, for `a.b` and `a["b"]`. */
export function fieldName({ property, computed }: Member): string | undefined {
  return property.type === (computed ? "StringLiteral" : "Identifier") && "value" in property
    ? (property.value as string)
    : undefined;
}

/** `a.b.c`, for an expression that is only names. */
export function dottedName(node: Expression): string | undefined {
  if (node.type === "Identifier") return node.value;
  if (node.type !== "MemberExpression") return undefined;
  const [object, field] = [dottedName(node.object), fieldName(node)];
  return object && field && `${object}.${field}`;
}
