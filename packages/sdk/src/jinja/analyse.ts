/** What the build can tell about a template without rendering it. */
import type { TemplateConfig } from "../config.js";
import { suggest } from "../suggest.js";
import { CAPTURED, dottedName, fieldName, flatten, literalText, type Call, type Expression, type Node } from "./ast.js";
import { BUILT_IN_NAMES, FILTER_NAMES, PULL_PARAMETERS, TEST_NAMES } from "./names.js";
import { parseTemplate } from "./parse.js";
import { shapeOf, SHAPES } from "./shapes.js";
import { TemplateSyntaxError } from "./tokens.js";

/** A name in a template. `offset` is an index into its text. */
export interface NameUse {
  name: string;
  offset: number;
}

/** An `include`, `import` or `extends`. */
export interface FileUse {
  /** The first of these that exists is meant. Absent if the path is computed. */
  names: string[] | undefined;
  offset: number;
  isOptional: boolean;
}

export interface TemplateAnalysis {
  /** Syntax errors, and unknown names, fields, filters and tests. */
  problems: { message: string; offset: number }[];
  /** The params that it needs. Those guarded by `| default` or `is defined` are left out. */
  params: NameUse[];
  /** The literal task ids in `xcom_pull` calls. */
  taskIds: NameUse[];
  files: FileUse[];
  /** The names that it sets, which the files that it includes can read. */
  declared: string[];
}

/** The extra names that a template is given, if they are known. */
export type GivenNames = readonly string[] | "unknown";

const DICT_METHODS = new Set(["get", "items", "keys", "values", "copy", "update", "pop", "setdefault"]);

/** Airflow has these names and Taskflow does not, so a `default` after one would hide the difference. */
const ONLY_IN_AIRFLOW =
  /^((next|prev)_(ds|ds_nodash|execution_date)|prev_execution_date_success|(in|out)lets|test_mode|expanded_ti_count|triggering_\w+_events)$/;

function namesIn(target: Expression): string[] {
  if (target.type === "tuple") return target.items.flatMap(namesIn);
  return target.type === "name" ? [target.name] : [];
}

/** The names that a node sets, each with its value if that is one expression. */
function declaredBy(node: Node): [name: string, value?: Expression][] {
  const unknown = (names: string[]): [string][] => names.map((name) => [name]);
  switch (node.type) {
    case "set":
      return node.target.type === "name" ? [[node.target.name, node.value]] : unknown(namesIn(node.target));
    case "for":
      return unknown(["loop", ...namesIn(node.target)]);
    case "macro":
      return unknown(["caller", "varargs", "kwargs", ...node.parameters.map(({ name }) => name)]);
    case "import":
      return unknown(node.names.map(({ alias }) => alias));
    case "block":
      return [["super"]];
    default:
      return [];
  }
}

/** The dotted name whose absence this node allows for. */
function guardedBy(node: Node): string | undefined {
  if (node.type === "test" && node.name.endsWith("defined")) return dottedName(node.operand);
  if (node.type === "filter" && /^d(efault)?$/.test(node.name)) return dottedName(node.operand);
  if (node.type !== "comparison" || !node.operators[0]?.endsWith("in")) return undefined;
  const [key, owner] = node.operands as [Expression, Expression];
  return `${dottedName(owner)}.${literalText(key)}`;
}

const itemsIn = (node: Expression): Expression[] =>
  node.type === "list" || node.type === "tuple" ? node.items : [node];

/** A string literal's text, and where that starts. */
function literalUse(node: Expression | undefined): NameUse[] {
  const name = literalText(node);
  return node && name !== undefined ? [{ name, offset: node.offset + 1 }] : [];
}

function isPull(node: Node): node is Call {
  return node.type === "call" && /^(ti|task_instance)\.xcom_pull$/.test(dottedName(node.callee) ?? "");
}

function wrongKeywords({ args }: Call): NameUse[] {
  return args.flatMap(({ keyword = "*", offset }) =>
    keyword.startsWith("*") || PULL_PARAMETERS.includes(keyword)
      ? []
      : [{ name: `xcom_pull takes no "${keyword}". ${suggest(keyword, PULL_PARAMETERS)}`, offset }],
  );
}

function pulledTasks({ args }: Call): NameUse[] {
  const ids = args.find(({ keyword }) => keyword === "task_ids" || keyword === undefined);
  return ids ? itemsIn(ids.value).flatMap(literalUse) : [];
}

function fileUse(node: Node): FileUse[] {
  if (!("file" in node)) return [];
  const names = itemsIn(node.file).map(literalText);
  const isOptional = node.type === "include" && node.ignoresMissing;
  return [
    { names: names.every((name) => name !== undefined) ? names : undefined, offset: node.file.offset, isOptional },
  ];
}

/** The filter or test that `map("upper")` or `selectattr("id", "odd")` names. */
function namedInArguments({ name, args }: Node & { type: "filter" }): [kind: "filter" | "test", NameUse] | undefined {
  const at = /^(select|reject)attr$/.test(name) ? 1 : 0;
  const [use] = /^(map|(select|reject)(attr)?)$/.test(name) && !args[at]?.keyword ? literalUse(args[at]?.value) : [];
  return use && [name === "map" ? "filter" : "test", use];
}

/** A name has a shape if it is built in, or if all that sets it is one `set`. */
function shapeFinder(declarations: [string, Expression?][], values: GivenNames): (name: string) => string | undefined {
  const setters = new Map<string, Expression | undefined>();
  for (const [name, value] of declarations) setters.set(name, setters.has(name) ? undefined : value);
  const shapes = new Map<string, string | undefined>();
  const find = (name: string): string | undefined => {
    if (values !== "unknown" && values.includes(name)) return undefined;
    if (name === "loop") return name;
    // A template's values may hide a built-in name. If they are unknown, that is likely only for these.
    if (!setters.has(name))
      return values === "unknown" && /^(event|state|task)$/.test(name) ? undefined : SHAPES.context?.get(name);
    if (!shapes.has(name)) {
      const value = BUILT_IN_NAMES.some((each) => each === name) ? undefined : setters.get(name);
      shapes.set(name, undefined).set(name, value && shapeOf(value, find));
    }
    return shapes.get(name);
  };
  return find;
}

function analyse(nodes: Node[], values: GivenNames, config: TemplateConfig): TemplateAnalysis {
  const declarations = nodes.flatMap(declaredBy);
  const declared = [...new Set(declarations.map(([name]) => name))];
  const given = values === "unknown" ? [] : values;
  const guarded = new Set([CAPTURED, ...nodes.map(guardedBy)]);
  const mayBeAbsent = (name: string): boolean => guarded.has(name) && !ONLY_IN_AIRFLOW.test(name);
  const shapeOfName = shapeFinder(declarations, values);
  // The blocks of a file that extends another can read what that one sets.
  const knowsNames = values !== "unknown" && !nodes.some(({ type }) => type === "extends");
  const known = {
    name: [...BUILT_IN_NAMES, ...declared, ...given, ...Object.keys(config.macros ?? {})],
    filter: [...FILTER_NAMES, ...given, ...Object.keys(config.filters ?? {})],
    test: TEST_NAMES as string[],
  };
  const pulls = nodes.filter(isPull);
  const problems = pulls.flatMap(wrongKeywords);
  const params: NameUse[] = [];

  const check = (kind: keyof typeof known, { name, offset }: NameUse): void => {
    // Any function among the values can be a filter.
    if (known[kind].includes(name) || (kind === "filter" && values === "unknown")) return;
    const hint =
      /^(next|prev)_/.test(name) && ONLY_IN_AIRFLOW.test(name)
        ? "Use data_interval_start or data_interval_end."
        : suggest(name, known[kind]);
    problems.push({ name: `Unknown ${kind} "${name}". ${hint}`, offset });
  };
  const checkField = (node: Node & { type: "attribute" | "item" }, name: string): void => {
    const offset = node.type === "item" ? node.offset + 1 : node.offset;
    const [owner, shape] = [dottedName(node.object), shapeOf(node.object, shapeOfName) ?? ""];
    const fields = SHAPES[shape];
    if (fields && !fields.has(name)) {
      problems.push({
        name: `${owner ?? `A ${shape}`} has no field "${name}". ${suggest(name, [...fields.keys()])}`,
        offset,
      });
    }
    const isParam = (owner === "params" && ![...declared, ...given].includes(owner)) || owner === "dag_run.conf";
    if (isParam && !DICT_METHODS.has(name) && !guarded.has(`${owner}.${name}`)) params.push({ name, offset });
  };

  for (const node of nodes) {
    const field = fieldName(node);
    if (node.type === "filter" || node.type === "test") check(node.type, node);
    else if (node.type === "name" && knowsNames && !mayBeAbsent(node.name)) check("name", node);
    else if ((node.type === "attribute" || node.type === "item") && field !== undefined) checkField(node, field);
    const inner = node.type === "filter" && namedInArguments(node);
    if (inner) check(...inner);
  }
  return {
    problems: firstUses(problems).map(({ name, offset }) => ({ message: name, offset })),
    params: firstUses(params),
    taskIds: firstUses(pulls.flatMap(pulledTasks)),
    files: nodes.flatMap(fileUse),
    declared,
  };
}

function firstUses(uses: NameUse[]): NameUse[] {
  const seen = new Set<string>();
  return uses.sort((a, b) => a.offset - b.offset).filter(({ name }) => seen.size < seen.add(name).size);
}

/** Checks a template's text. `config` holds the project's own filters and macros. */
export function analyseTemplate(text: string, values: GivenNames = [], config: TemplateConfig = {}): TemplateAnalysis {
  try {
    return analyse(flatten(parseTemplate(text)), values, config);
  } catch (error) {
    if (!(error instanceof TemplateSyntaxError)) throw error;
    return {
      problems: [{ message: error.message, offset: error.offset }],
      params: [],
      taskIds: [],
      files: [],
      declared: [],
    };
  }
}
