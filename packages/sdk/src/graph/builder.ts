/** The state of one DAG's wiring, and the few steps from which every wiring call is made. */
import type { TaskClass } from "../metadata.js";
import type { Expr, GroupManifest, SourcePosition, TaskManifest } from "../manifest.js";
import type { Edge, Mapping, Resolved, ScopeVertex, TaskVertex, Vertex } from "./draft.js";
import { type IdRequest, Ids } from "./ids.js";
import type { Finding, Problem, Report } from "./problems.js";
import { referenceInfo, type ReferenceInfo, referenceMaker } from "./reference.js";
import { DEEPEST_VALUE, isPlainObject, MOST_PARTS, partsOf, toExpr, TOO_LARGE_VALUE } from "./values.js";

/** What only a compiler knows. Without them the graph is the same, but has no positions. */
export interface BuildHooks {
  /** The place of the call that is being evaluated. */
  position?(): SourcePosition | undefined;
  /** Where a class or a method is declared. */
  declaration?(classOrMethod: object): SourcePosition | undefined;
  /** Whether an undecorated method is a wiring helper, which declares `this: Flow<...>`. Default: it is if it wires something. */
  isWiring?(method: object): boolean;
}

type Without<T, K extends PropertyKey> = T extends unknown ? Omit<T, K> : never;

/** A task before it has an id and a place. */
export interface NewTask {
  id: IdRequest;
  node: Without<TaskManifest, "id" | "args" | "upstream">;
  args?: readonly unknown[];
  mapping?: Mapping | undefined;
}

export class Builder {
  readonly problems: Problem[] = [];
  readonly classes: TaskClass[] = [];
  /** By id, in the order in which they were made. */
  readonly tasks = new Map<string, TaskVertex>();
  readonly groups: GroupManifest[] = [];
  readonly edges: Edge[] = [];
  /** Where each task and group was called. */
  readonly calls = new Map<string, SourcePosition>();
  /** By id, what a reader of a mapped group or a `match` waits for. */
  readonly wholes = new Map<string, ScopeVertex>();
  /** The scope that new tasks go into. */
  scope: ScopeVertex;

  readonly #ids = new Ids((problem) => this.addProblem(problem));
  readonly #reported = new Set<string>();
  /** The values that stand, in `chain`, for a whole scope. */
  readonly #standsFor = new WeakMap<object, Vertex>();

  /** Reports a problem at the call that is being evaluated. */
  readonly report: Report = (finding) => this.reportAt([this.position()], finding);
  readonly reference: (info: ReferenceInfo) => object = referenceMaker(this.report);

  constructor(readonly hooks: BuildHooks) {
    const defaults = { options: {} };
    this.scope = { type: "scope", parent: undefined, depth: 0, children: [], group: undefined, prefix: "", defaults };
  }

  position(): SourcePosition | undefined {
    return this.hooks.position?.();
  }

  reportAt(positions: (SourcePosition | undefined)[], finding: Finding): void {
    this.addProblem({ ...finding, positions: positions.filter((position) => position !== undefined) });
  }

  /** A loop may make the same mistake many times: it is kept once. */
  addProblem(problem: Problem): void {
    const key = JSON.stringify([problem.message, problem.positions[0]]);
    if (this.#reported.has(key)) return;
    this.#reported.add(key);
    this.problems.push(problem);
  }

  expr(value: unknown, name: string): Expr {
    return toExpr(value, name, this.report);
  }

  /** Adds a task to the current scope, with an edge from everything that it reads. */
  addTask({ id: request, node, args = [], mapping }: NewTask): TaskVertex {
    const position = this.position();
    const id = this.#claim(request, position);
    const given = mapping ? [mapping.argument({ kind: "item", of: id })] : args;
    const manifest: TaskManifest = {
      id,
      ...(this.scope.group && { group: this.scope.group.id }),
      ...node,
      args: given.map((value, index) => this.expr(value, `Argument ${index + 1} of ${request.label}`)),
      ...(mapping && { map: mapping.list }),
      upstream: [],
    };
    const { formerly } = manifest.options;
    if (formerly) {
      // A former id may leave out the groups' prefix, and the `__1` of a repeated call.
      const { prefix } = this.scope;
      const suffix = id.slice(prefix.length + request.label.length);
      const ids = formerly.flatMap((former) => [prefix + former + suffix, former + suffix]);
      manifest.options = { ...manifest.options, formerly: [...new Set(ids)] };
    }
    const task: TaskVertex = { type: "task", parent: this.scope, manifest, position };
    this.scope.children.push(task);
    this.tasks.set(id, task);
    this.connect(this.read(mapping ? [mapping.list, ...manifest.args] : manifest.args, id), [task]);
    return task;
  }

  /** A reference to a task's result. */
  resultOf({ manifest: { id } }: TaskVertex): object {
    return this.reference({ expr: { kind: "result", task: id }, name: `${id}()` });
  }

  /** Adds a scope with no id to the current one. */
  addScope(): ScopeVertex {
    const scope: ScopeVertex = { ...this.scope, parent: this.scope, depth: this.scope.depth + 1, children: [] };
    this.scope.children.push(scope);
    return scope;
  }

  /** Adds a group to the current scope. */
  addGroup(
    request: IdRequest,
    options: { prefixIds: boolean; defaults: Resolved; map: Expr | undefined; source: SourcePosition | undefined },
  ): ScopeVertex & { group: GroupManifest } {
    const { prefixIds, defaults, map, source } = options;
    const id = this.#claim(request, this.position());
    const parent = this.scope.group?.id;
    const group: GroupManifest = { id, ...(parent && { parent }), ...(map && { map }), ...(source && { source }) };
    this.groups.push(group);
    const scope = Object.assign(this.addScope(), { group, defaults, prefix: prefixIds ? `${id}.` : "" });
    if (map) {
      this.wholes.set(id, scope);
      this.connect(this.read([map]), [scope]);
    }
    return scope;
  }

  /** Runs a piece of wiring, whose tasks go into `scope`. */
  inside(scope: ScopeVertex, body: () => unknown): unknown {
    const outer = this.scope;
    this.scope = scope;
    try {
      const returned = body();
      if (!(returned instanceof Promise)) return returned;
      // What follows its first await runs after the build, and fails there.
      returned.catch(() => {});
      this.report({
        code: "invalid-dag",
        message: "Wiring cannot be async.",
        fix: "Remove async and await: only tasks wait.",
      });
      return undefined;
    } finally {
      this.scope = outer;
    }
  }

  /** What a scope's caller gets: as data what it returned, and in `chain` all of it. */
  wired(scope: ScopeVertex, returned: unknown, name: string): object {
    let value: object;
    if (Array.isArray(returned)) value = [...returned];
    else if (isPlainObject(returned)) value = { ...returned };
    else
      value = this.reference(
        referenceInfo(returned) ?? { expr: this.expr(returned, `The result of ${name}`), name: `${name}()` },
      );
    this.#standsFor.set(value, scope);
    return value;
  }

  /** What a step of `chain` stands for. */
  verticesOf(step: unknown): Vertex[] {
    if (step === undefined) return [];
    const whole = this.#standsFor.get(step as object);
    if (whole) return [whole];
    const reference = referenceInfo(step);
    if (reference) return this.#sources([reference.expr], undefined, () => {});
    if (Array.isArray(step)) return step.flatMap((part) => this.verticesOf(part));
    const fix =
      typeof step === "function" ? "Call the task: chain(this.a(), this.b())." : "Pass what calling them returned.";
    this.report({
      code: "invalid-argument",
      message: `chain takes tasks and groups, not a value of type ${typeof step}.`,
      fix,
    });
    return [];
  }

  /** What must end before these expressions have a value. `reader` is the task that reads them, if one does. */
  read(exprs: readonly Expr[], reader?: string): Vertex[] {
    return this.#sources(exprs, reader, ({ manifest, position }) => {
      if (manifest.options.pushXCom !== false) return;
      this.reportAt([this.position(), position], {
        code: "unpushed-result",
        message: `The result of "${manifest.id}" is read, but that task has pushXCom: false.`,
        fix: "Remove that option or, if only the order matters, use chain.",
      });
    });
  }

  /** Adds an edge from each of `from` to each of `to`. */
  connect(from: readonly Vertex[], to: readonly Vertex[]): void {
    const position = this.position();
    if (this.edges.length + from.length * to.length > MOST_EDGES) return this.report(TOO_MANY_EDGES);
    for (const source of from) for (const target of to) this.edges.push({ from: source, to: target, position });
  }

  #claim(request: IdRequest, position: SourcePosition | undefined): string {
    const id = this.#ids.claim(this.scope.prefix, request, position);
    if (position) this.calls.set(id, position);
    return id;
  }

  #sources(exprs: readonly Expr[], reader: string | undefined, onResult: (task: TaskVertex) => void): Vertex[] {
    const sources = new Set<Vertex>();
    let parts = 0;
    const visit = (expr: Expr, depth: number, collecting: readonly string[]): void => {
      if (++parts > MOST_PARTS || depth > DEEPEST_VALUE) return void (parts = Infinity);
      if (expr.kind === "result") {
        const task = this.tasks.get(expr.task)!;
        sources.add(task);
        onResult(task);
      } else if (expr.kind === "item" && expr.of !== reader && !collecting.includes(expr.of)) {
        this.#requireInside(expr.of);
      } else if (expr.kind === "match") {
        sources.add(this.wholes.get(expr.task)!);
      }
      const within = expr.kind === "collect" ? [...collecting, expr.group] : collecting;
      for (const part of partsOf(expr)) visit(part, depth + 1, within);
      if (expr.kind === "collect") {
        // The number of items is known only once the group has expanded, which any task inside it proves.
        const group = this.wholes.get(expr.group)!;
        if (![...sources].some((source) => isWithin(source, group))) sources.add(group);
      }
    };
    for (const expr of exprs) visit(expr, 0, []);
    if (parts > MOST_PARTS) this.report(TOO_LARGE_VALUE);
    return [...sources];
  }

  #requireInside(groupId: string): void {
    if (isWithin(this.scope, this.wholes.get(groupId)!)) return;
    const message = `The item of the mapped group "${groupId}" is used outside that group.`;
    this.report({ code: "invalid-expand", message, fix: "Return it from the group, and use what expand gives." });
  }
}

/** The most edges between the tasks of one DAG. */
export const MOST_EDGES = 2_000_000;

export const TOO_MANY_EDGES: Finding = {
  code: "too-large",
  message: `The DAG has more than ${MOST_EDGES} edges.`,
  fix: 'Join wide steps through one node, as in chain(many, empty("join"), others), or map with expand.',
};

function isWithin(vertex: Vertex | undefined, scope: ScopeVertex): boolean {
  return vertex !== undefined && (vertex === scope || isWithin(vertex.parent, scope));
}
