/** The tree of a template. Each `offset` is an index into the template's text. */

/** No template can spell this name. */
export const CAPTURED = "<captured>";

type Located<Type extends string, Fields = unknown> = { type: Type; offset: number } & Fields;

/** `keyword` is a parameter's name, or `*` or `**` for a spread. */
export type Argument = Located<"argument", { keyword?: string; value: Expression }>;
export type Parameter = Located<"parameter", { name: string; fallback?: Expression }>;

/** A whole number is a `bigint`, and a float is a `number`. */
export type Literal = Located<"literal", { value: string | bigint | number | boolean | null }>;
export type Call = Located<"call", { callee: Expression; args: Argument[] }>;
/** A filter or a test. */
export type Applied<Type extends string> = Located<Type, { name: string; operand: Expression; args: Argument[] }>;
/** What `{% macro %}` assigns, and what `{% call %}` passes as `caller`. `mentions` has the names that `body` reads. */
export type Macro = Located<
  "macro",
  { name: string; parameters: Parameter[]; body: Statement[]; mentions: Set<string> }
>;
export type Conditional = Located<"conditional", { test: Expression; consequent: Expression; alternate?: Expression }>;

export type Expression =
  | Literal
  | Located<"name", { name: string }>
  | Located<"list", { items: Expression[] }>
  | Located<"tuple", { items: Expression[] }>
  | Located<"dict", { entries: [Expression, Expression][] }>
  | Located<"attribute", { object: Expression; name: string }>
  | Located<"item", { object: Expression; key: Expression }>
  | Located<"slice", { object: Expression; bounds: Expression[] }>
  | Call
  | Applied<"filter">
  | Applied<"test">
  | Located<"unary", { operator: string; operand: Expression }>
  | Located<"binary", { operator: string; left: Expression; right: Expression }>
  /** `a < b <= c` has two operators and three operands. */
  | Located<"comparison", { operators: string[]; operands: Expression[] }>
  | Conditional
  /** A `{% set %}` or `{% filter %}` block. `value` applies its filters to the name `CAPTURED`, the rendered body. */
  | Located<"capture", { body: Statement[]; value: Expression }>
  | Macro;

export type For = Located<
  "for",
  {
    target: Expression;
    iterable: Expression;
    test?: Expression;
    isRecursive: boolean;
    body: Statement[];
    otherwise: Statement[];
  }
>;
export type Assignment = Located<"set", { target: Expression; value: Expression }>;
export type Block = Located<"block", { name: string; isScoped: boolean; body: Statement[] }>;
export type Include = Located<"include", { file: Expression; withContext: boolean; ignoresMissing: boolean }>;
/** Each of `names` binds `alias` to the export called `name`, or to the whole file if it has no `name`. */
export type Import = Located<
  "import",
  { file: Expression; withContext: boolean; names: { name?: string; alias: string }[] }
>;

export type Statement =
  | Located<"text", { text: string }>
  | Located<"output", { value: Expression }>
  | Located<"do", { value: Expression }>
  | Located<"if", { test: Expression; body: Statement[]; otherwise: Statement[] }>
  | For
  | Located<"break" | "continue">
  | Assignment
  | Located<"with", { assignments: Assignment[]; body: Statement[] }>
  | Block
  | Include
  | Import
  | Located<"extends", { file: Expression }>;

export type Node = Statement | Expression | Argument | Parameter;

function isNode(value: unknown): value is Node {
  return typeof value === "object" && value !== null && "type" in value;
}

export function childrenOf(node: Node): Node[] {
  return Object.values(node).flat(2).filter(isNode);
}

/** These nodes and all that lie under them. */
export function flatten(roots: readonly Node[]): Node[] {
  const nodes = [...roots];
  for (const node of nodes) for (const child of childrenOf(node)) nodes.push(child);
  return nodes;
}

/** The field that `a.b` or `a["b"]` reads. */
export function fieldName(node: Node): string | undefined {
  if (node.type === "attribute") return node.name;
  return node.type === "item" ? literalText(node.key) : undefined;
}

export function literalText(node: Node | undefined): string | undefined {
  return node?.type === "literal" && typeof node.value === "string" ? node.value : undefined;
}

/** `a.b.c`, if the node is a name followed only by literal fields. */
export function dottedName(node: Node): string | undefined {
  if (node.type === "name") return node.name;
  if (node.type !== "attribute" && node.type !== "item") return undefined;
  const [object, field] = [dottedName(node.object), fieldName(node)];
  return object === undefined || field === undefined ? undefined : `${object}.${field}`;
}
