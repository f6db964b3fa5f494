/**
 * Finds the code that a task can reach, and errs towards more. It starts at the task's class and method, follows each name
 * to the statements that declare it, and adds what the loaded modules do at their top level.
 */
import { ts } from "ts-morph";
import type { ModuleGraph, Target } from "./graph.js";
import { Hooks } from "./hooks.js";
import { Loading, rootOf } from "./loading.js";
import type { Imported, Module } from "./module.js";
import { changedBy, type Member, Piece, type Use } from "./piece.js";

/** Reads each piece of a bundle once, for all its tasks. */
export class Pieces {
  private readonly pieces = new Map<ts.Node, Piece>();
  private readonly loadings = new Map<Module, Loading & { effects?: ts.Statement[] }>();
  private changed: Set<ts.Node> | undefined;
  private readonly hooks: Hooks;

  constructor(readonly graph: ModuleGraph) {
    this.hooks = new Hooks(graph);
  }

  of(module: Module, node: ts.Node): Piece {
    return this.pieces.get(node) ?? this.pieces.set(node, new Piece(this.loading(module), node)).get(node)!;
  }

  effectsOf(module: Module): ts.Statement[] {
    const loading = this.loading(module);
    return (loading.effects ??= module.statements.filter((statement) => loading.hasEffects(statement)));
  }

  /** Whether some function of the bundle, which may be another task's, changes what this top-level statement declares. */
  isChanged(statement: ts.Node): boolean {
    return (this.changed ??= this.findChanged()).has(statement);
  }

  private findChanged(): Set<ts.Node> {
    const changed = new Set<ts.Node>();
    const visit = (module: Module, node: ts.Node): void => {
      const target = changedBy(node);
      const root = target && ts.findAncestor(node, ts.isFunctionLike) && rootOf(target);
      if (root && ts.isIdentifier(root))
        for (const { statements = [] } of this.graph.local(module, root.text))
          for (const statement of statements) changed.add(statement);
      node.forEachChild((child) => visit(module, child));
    };
    for (const module of this.graph.scripts()) for (const statement of module.statements) visit(module, statement);
    return changed;
  }

  private loading(module: Module): Loading & { effects?: ts.Statement[] } {
    return (
      this.loadings.get(module) ?? this.loadings.set(module, new Loading(this.graph, this.hooks, module)).get(module)!
    );
  }
}

export class Reach {
  readonly pieces: Set<Piece> = new Set();
  /** The modules that count whole, which includes those that are data. */
  readonly wholeModules: Set<Module> = new Set();
  /** The modules that load, each after those that it imports. */
  readonly loaded: Module[] = [];
  readonly outside: Imported[] = [];
  /** Says where each name led, so that pointing an import or an export elsewhere shows. */
  readonly links: Set<string> = new Set();
  /** The places in which the code can keep something for a later attempt. */
  readonly state: Set<ts.Node | "globalThis"> = new Set();
  /** The statements that the task's class is exported from. */
  private readonly roots = new Set<ts.Node>();
  private isLoading = false;
  private readonly entered = new Set<Module>();
  private readonly unread: Piece[] = [];
  private waiting: (Member & { module: Module })[] = [];
  private readonly properties = new Set<string>();
  private readonly ownProperties = new Set<string>();
  /** The top-level classes without tasks that lose track of `this`, and those that may be the base of another. */
  private readonly losingThis = new Set<ts.Node>();
  private readonly possibleBases = new Set<ts.Node>();
  /** Whether any member of a class may be called. */
  private isOpen = false;

  constructor(private readonly all: Pieces) {}

  /** Adds an export and, if it is a task's class, that method. */
  addExport(module: Module, name: string, method?: string): void {
    for (const names of [this.properties, this.ownProperties]) if (method !== undefined) names.add(method);
    for (const target of this.all.graph.exported(module, name))
      this.add(target, `${module.name} export ${name}`, "extends");
    for (const { node } of this.pieces) this.roots.add(node);
    if (this.pieces.size === 0) this.addWhole(module, module.name);
    this.settle();
  }

  /** Adds what loading these modules does. Call it last: state that only this code reaches is none of the task's. */
  addEffects(modules: readonly Module[]): void {
    this.isLoading = true;
    for (const module of modules) this.load(module);
    this.settle();
  }

  /** Adds what this module's own top level does, without that of its imports. */
  addOwnEffects(module: Module): void {
    for (const statement of this.all.effectsOf(module)) this.take(module, statement);
    this.settle();
  }

  private load(module: Module): void {
    if (this.entered.size === this.entered.add(module).size) return;
    const { graph } = this.all;
    for (const { target, isLoaded } of graph.importsOf(module)) if (isLoaded && target.module) this.load(target.module);
    this.loaded.push(module);
    for (const from of module.bareImports)
      for (const target of graph.imported(module, { from, name: "*" }))
        if (!target.module) this.add(target, module.name, "value");
    for (const statement of this.all.effectsOf(module)) this.take(module, statement);
  }

  private take(module: Module, node: ts.Node): void {
    const piece = this.all.of(module, node);
    if (this.pieces.size < this.pieces.add(piece).size) this.unread.push(piece);
  }

  private add(target: Target, origin: string, use: Use, member?: string): void {
    const { module, statements } = target;
    if (!module) {
      const { from, name } = target.outside;
      this.outside.push({ from, name: name === "*" ? (member ?? name) : name });
      this.links.add(`${origin} ${from} ${name}`);
    } else if (!statements) {
      const named = member !== undefined && module.exports.has(member) && this.all.graph.exported(module, member);
      if (named) for (const each of named) this.add(each, `${origin}.${member}`, "value");
      else this.addWhole(module, origin);
    } else {
      this.links.add(`${origin} ${module.name} ${target.name}`);
      for (const statement of statements) this.addStatement(module, statement, use, member);
    }
  }

  private addStatement(module: Module, statement: ts.Statement, use: Use, member: string | undefined): void {
    this.take(module, statement);
    const { loading } = this.all.of(module, statement);
    if (loading.holdsTasks(statement)) this.isOpen ||= use === "new" || use === "value";
    else if (use === "extends" || use === "value") this.possibleBases.add(statement);
    if (member !== undefined && ts.isClassDeclaration(statement)) this.ownProperties.add(member);
  }

  private addWhole(module: Module, origin: string): void {
    this.links.add(`${origin} ${module.name}`);
    if (this.wholeModules.size === this.wholeModules.add(module).size) return;
    const { graph } = this.all;
    this.load(module);
    for (const statement of module.statements) this.addStatement(module, statement, "value", undefined);
    for (const name of module.exports.keys())
      for (const target of graph.exported(module, name)) this.add(target, `${module.name} export ${name}`, "value");
    for (const { target } of graph.importsOf(module)) this.add(target, module.name, "value");
  }

  private settle(): void {
    while (this.unread.length > 0) {
      for (let piece; (piece = this.unread.pop());) this.read(piece);
      this.isOpen ||= [...this.losingThis].some((node) => this.possibleBases.has(node));
      this.waiting = this.waiting.filter(({ name, node, kind, module }) => {
        const isReached =
          (this.isOpen && kind !== "wiring") || (kind === "other" ? this.properties : this.ownProperties).has(name);
        if (isReached) this.take(module, node);
        return !isReached;
      });
    }
  }

  private read(piece: Piece): void {
    const { loading, node } = piece;
    const { module } = loading;
    const { graph } = this.all;
    for (const name of piece.properties) this.properties.add(name);
    for (const name of piece.ownProperties) this.ownProperties.add(name);
    for (const member of piece.waiting) this.waiting.push({ ...member, module });
    if (piece.losesThis && ts.isClassDeclaration(node) && !loading.holdsTasks(node)) this.losingThis.add(node);
    else this.isOpen ||= piece.losesThis;
    this.isOpen ||= piece.usesAnyClass;
    for (const [{ text: name }, use, member] of piece.identifiers) {
      const targets = graph.local(module, name);
      for (const target of targets) this.add(target, `${module.name} ${name}`, use, member);
      const isPlainClass = targets.every(({ statements }) => statements?.every(ts.isClassDeclaration) ?? true);
      // What `new` makes of a variable or a parameter may hold tasks, and a package's base class may call any method.
      if (use === "new") this.isOpen ||= targets.length === 0 ? !(name in globalThis) : !isPlainClass;
      if (use === "extends" && targets.some((target) => !target.module)) {
        if (loading.holdsTasks(node) || !ts.isClassDeclaration(node)) this.isOpen = true;
        else this.losingThis.add(node);
      }
    }
    for (const from of piece.loads)
      for (const target of graph.imported(module, { from, name: "*" }))
        this.add(target, `${module.name} ${from}`, "value");
    if (piece.isDynamic) this.addWhole(module, module.name);
    if (!this.isLoading) this.noteState(piece);
  }

  private noteState({ loading, node, identifiers, changed, loads, waiting, keepsInObject }: Piece): void {
    const { graph } = this.all;
    if (identifiers.some(([{ text }, , member = ""]) => /^global(?:This)?$/.test(text) && !(member in globalThis)))
      this.state.add("globalThis");
    const isChangedByMember = (name: string): boolean =>
      waiting.some((member) => this.all.of(loading.module, member.node).changed.has(name));
    // The call that makes a factory's DAGs keeps only the variables around their classes.
    const isFactoryCall = this.roots.has(node) && !ts.isClassDeclaration(node);
    const remembers =
      keepsInObject ||
      loads.length > 0 ||
      [...changed].some((name) => graph.local(loading.module, name).some((target) => target.module)) ||
      (!isFactoryCall && loading.mayRemember(node)) ||
      (waiting.length > 0 && loading.closesOverState(waiting[0]!.node, isChangedByMember)) ||
      this.all.isChanged(node);
    if (remembers) this.state.add(node);
  }
}
