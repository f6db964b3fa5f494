/** What the build can tell about a template without rendering it. */
import { suggest } from "../suggest.js";
import { dottedName, fieldName, filterCall, type Argument, type Call, type Slice, type Statement } from "./ast.js";
import { BUILT_IN_NAMES, EVENT_NAMES, FILTER_NAMES, RUN_NAMES, TEST_NAMES } from "./names.js";
import { parseTemplate, TemplateSyntaxError, type Tag } from "./parse.js";

/** A name in a template. `offset` is an index into its text. */
export interface NameUse {
  name: string;
  offset: number;
}

export interface TemplateAnalysis {
  /** Syntax errors, and unknown names, filters and tests. */
  problems: { message: string; offset: number }[];
  /** The params that it needs. Those guarded by `| default` or `is defined` are left out. */
  params: NameUse[];
  /** The literal task ids in `xcom_pull` calls. */
  taskIds: NameUse[];
}

type Node = Statement | Argument | Slice;

const DICT_METHODS = new Set(["get", "items", "keys", "values"]);

function isNode(value: unknown): value is Node {
  return typeof value === "object" && value !== null && "type" in value;
}

/** The nodes that are evaluated under this one. A field's, filter's or keyword's name is not one of them. */
function children(node: Node): Node[] {
  if (node.type === "MemberExpression" && !node.computed) return [node.object];
  if (node.type === "FilterExpression") return [node.operand, ...filterCall(node.filter).args];
  if (node.type === "BinaryExpression") return [node.left, node.right];
  if (node.type === "UnaryExpression") return [node.argument];
  if (node.type === "TestExpression") return [node.operand];
  if (node.type === "KeywordArgumentExpression") return [node.value];
  if (node.type === "ObjectLiteral") return [...node.value].flat();
  return Object.values(node).flat().filter(isNode);
}

function flatten(roots: readonly Node[]): Node[] {
  const nodes = [...roots];
  for (const node of nodes) for (const child of children(node)) nodes.push(child);
  return nodes;
}

function declaredBy(node: Node): string[] {
  if (node.type === "Macro") {
    return [node.name.value, ...node.args.map((arg) => (arg.type === "Identifier" ? arg.value : arg.key.value))];
  }
  if (node.type !== "For" && node.type !== "Set") return [];
  const targets = flatten([node.type === "For" ? node.loopvar : node.assignee]);
  return ["loop", ...targets.flatMap((target) => (target.type === "Identifier" ? [target.value] : []))];
}

/** The dotted name whose absence this node allows for. */
function guardedBy(node: Node): string | undefined {
  if (node.type === "TestExpression" && node.test.value.endsWith("defined")) return dottedName(node.operand);
  if (node.type === "FilterExpression" && /^d(efault)?$/.test(filterCall(node.filter).name)) {
    return dottedName(node.operand);
  }
  if (node.type !== "BinaryExpression" || !node.operator.value.endsWith("in")) return undefined;
  return node.left.type === "StringLiteral" ? `${dottedName(node.right)}.${node.left.value}` : undefined;
}

function pulledTasks({ callee, args }: Call): string[] {
  if (!/^(ti|task_instance)\.xcom_pull$/.test(dottedName(callee) ?? "")) return [];
  const keyword = args.find((arg) => arg.type === "KeywordArgumentExpression" && arg.key.value === "task_ids");
  const ids = keyword?.type === "KeywordArgumentExpression" ? keyword.value : args[0];
  const list = ids?.type === "ArrayLiteral" || ids?.type === "TupleLiteral" ? ids.value : [ids];
  return list.flatMap((id) => (id?.type === "StringLiteral" ? [id.value] : []));
}

/** Where `name` first stands in a tag, after what `before` matches. The tree holds no positions. */
function locate(tags: readonly Tag[], name: string, before: string): NameUse {
  const pattern = new RegExp(`(?<=${before})${name.replaceAll(/[$()*+.?[\\\]^{|}]/g, "\\$&")}(?!\\w)`);
  const tag = tags.find(({ text }) => pattern.test(text));
  return { name, offset: tag ? tag.offset + tag.text.search(pattern) : 0 };
}

function analyse(body: Statement[], tags: Tag[], values: readonly string[] | "unknown"): TemplateAnalysis {
  const nodes = flatten(body);
  const own = new Set([...nodes.flatMap(declaredBy), ...(values === "unknown" ? [] : values)]);
  const guarded = new Set(nodes.map(guardedBy));
  const problems = new Map<string, number>();
  const check = (what: string, name: string, known: readonly string[], before: string): void => {
    if (known.includes(name)) return;
    problems.set(`Unknown ${what} "${name}". ${suggest(name, known)}`, locate(tags, name, before).offset);
  };
  const names = [...RUN_NAMES, ...BUILT_IN_NAMES, ...EVENT_NAMES, ...own];
  const params = new Set<string>();
  const taskIds = new Set<string>();

  for (const node of nodes) {
    if (node.type === "FilterExpression") check("filter", filterCall(node.filter).name, FILTER_NAMES, "\\|\\s*");
    else if (node.type === "TestExpression") check("test", node.test.value, TEST_NAMES, "(is|not)\\s+");
    else if (node.type === "CallExpression") for (const id of pulledTasks(node)) taskIds.add(id);
    else if (node.type === "Identifier" && values !== "unknown" && !guarded.has(node.value)) {
      check("name", node.value, names, "[^\\w.'\"]");
    } else if (node.type === "MemberExpression" && !own.has("params")) {
      const [object, name] = [dottedName(node.object), fieldName(node)];
      const isParam = (object === "params" || object === "dag_run.conf") && name && !DICT_METHODS.has(name);
      if (isParam && !guarded.has(`${object}.${name}`)) params.add(name);
    }
  }
  const inOrder = <T extends { offset: number }>(uses: T[]): T[] => uses.sort((a, b) => a.offset - b.offset);
  return {
    problems: inOrder([...problems].map(([message, offset]) => ({ message, offset }))),
    params: inOrder([...params].map((name) => locate(tags, name, "(params|conf)\\W+"))),
    taskIds: inOrder([...taskIds].map((name) => locate(tags, name, "['\"]"))),
  };
}

/** Checks a template's text. `values` lists the extra names that it is given, if they are known. */
export function analyseTemplate(text: string, values: readonly string[] | "unknown" = []): TemplateAnalysis {
  try {
    const { body, tags } = parseTemplate(text);
    return analyse(body, tags, values);
  } catch (error) {
    if (!(error instanceof TemplateSyntaxError)) throw error;
    return { problems: [{ message: error.message, offset: error.offset }], params: [], taskIds: [] };
  }
}
