/** Calls, as the analysis sees them. */
import { ts } from "ts-morph";
import { chainOf } from "../properties.js";
import { builtinOf, collectionMethod, isBuiltinObject, type Builtin } from "../builtins.js";
import { isIntrinsic } from "../members.js";
import type { Scope } from "../scope.js";
import { boundNames, isErased, Kind, parametersOf, varNames, type FunctionNode } from "../syntax.js";
import { Unknown } from "../unknown.js";
import type { Analysis } from "./analysis.js";
import { callHooks } from "./hooks.js";
import { callPackage } from "./packages.js";
import { Cell, Fresh, Inside, NONE, Sketch, union, unionOf, type Objects } from "./sets.js";
import { give, walk } from "./walk.js";

/** A call's arguments: by position, and those that may be at any position. */
export interface Arguments {
  listed?: Objects[];
  spread?: Objects;
}

function all({ listed = [], spread = NONE }: Arguments): Objects {
  return union(...listed, spread);
}

/** `receiver[name](...args)`, for each receiver. */
export function callMethod(
  analysis: Analysis,
  receivers: Objects,
  name: string | undefined,
  args: Arguments,
  node: ts.Node,
): Objects {
  // No receiver means a primitive, whose methods only call back.
  if (receivers.length === 0) return unionOf(all(args).map((arg) => invoke(analysis, arg, NONE, {})));
  const results = receivers.map((receiver) => {
    if (isFunction(analysis, receiver) && (name === "call" || name === "apply" || name === "bind")) {
      const given = union(all(args), name === "apply" ? analysis.members(all(args), undefined) : NONE);
      const result = call(analysis, [receiver], given, { spread: given }, node);
      return name === "bind" ? [receiver] : result;
    }
    const builtin =
      (receiver instanceof Fresh || receiver instanceof Inside) && name !== undefined
        ? collectionMethod(name)
        : undefined;
    const fromMembers = call(analysis, analysis.members([receiver], name), [receiver], args, node);
    return union(fromMembers, builtin ? callBuiltin(analysis, builtin, [receiver], args, node) : NONE);
  });
  return unionOf(results);
}

function isFunction(analysis: Analysis, object: object): boolean {
  return object instanceof Sketch || (typeof object === "function" && !analysis.machine.heap.library.has(object));
}

/** Calls each function, with or without `new`. */
export function call(analysis: Analysis, fns: Objects, self: Objects, args: Arguments, node: ts.Node): Objects {
  const { heap } = analysis.machine;
  const results = fns.map((fn) => {
    analysis.spend(1);
    if (fn instanceof Inside)
      return call(
        analysis,
        analysis.members([fn], undefined).filter((each) => each !== fn),
        self,
        args,
        node,
      );
    if (!analysis.entersPackages && heap.packages.owners.has(fn) && heap.code.has(fn))
      return callPackage(analysis, fn, self, all(args), node);
    if (fn instanceof Sketch || heap.code.has(fn)) return invoke(analysis, fn, self, args);
    const bound = heap.bound.get(fn);
    if (bound) {
      const spread = union(analysis.of(bound.args), all(args));
      return call(analysis, analysis.of([bound.target]), analysis.of([bound.self]), { spread }, node);
    }
    const builtin = builtinOf(fn);
    if (builtin) return callBuiltin(analysis, builtin, self, args, node);
    const isReadable =
      fn instanceof Unknown ? fn.cause.inert : typeof fn !== "function" || !(isIntrinsic(fn) || isBuiltinObject(fn));
    if (isReadable) return [analysis.fresh(node).put(undefined, union(all(args), [fn]))];
    analysis.escape(all(args), node);
    if (!(fn instanceof Unknown)) analysis.escape(self, node);
    return [analysis.opaque];
  });
  return unionOf(results);
}

export function callBuiltin(
  analysis: Analysis,
  builtin: Builtin,
  self: Objects,
  args: Arguments,
  node: ts.Node,
): Objects {
  const given = all(args);
  const items = analysis.members(
    union(
      self,
      given.filter((arg) => !isFunction(analysis, arg)),
    ),
    undefined,
  );
  if (builtin.args.some((use) => use !== "v" && use !== "k"))
    callHooks(analysis, union(given, builtin.self === "t" ? self : NONE), node);
  const returned = analysis.once(node, builtin, () => new Cell(analysis));
  if (builtin.args.some((use) => "fpmc".includes(use))) {
    // A reducer's first argument is what it was started with, or returned before.
    const first = builtin.yields === "anything" ? union(items, given, returned.read()) : items;
    const position = builtin.args.findIndex((use) => "fpmc".includes(use));
    const callbacks = union(args.listed?.[position] ?? NONE, args.spread ?? NONE).filter(
      (each) => builtinOf(each) !== builtin,
    );
    const thisArg = builtin.yields === "anything" ? NONE : (args.listed?.[position + 1] ?? NONE);
    returned.add(call(analysis, callbacks, thisArg, { listed: [first, items, self] }, node));
  }
  const target =
    builtin.writes === "first" || self.every((each) => builtinOf(each)) ? (args.listed?.[0] ?? given) : self;
  if (builtin.writes) analysis.write(target, undefined, builtin.writes === "first" ? items : given, node);
  const result = analysis.fresh(node);
  switch (builtin.yields) {
    case "nothing":
      // Strings and other primitives need no stand-in, but the lists that `split` and `keys` give do.
      return [result];
    case "element":
      return items;
    case "target":
      return target;
    case "copy":
      return [
        result.put(undefined, union(items, builtin.args.includes("v") || builtin.args.includes("k") ? given : NONE)),
      ];
    case "prototype":
      return given.flatMap((each) => {
        if (each instanceof Fresh || each instanceof Inside || each instanceof Sketch || each instanceof Unknown)
          return [each];
        return chainOf(each)
          .slice(1, 2)
          .filter((prototype) => !isBuiltinObject(prototype));
      });
    case "mapped":
      return [result.put(undefined, returned.read())];
    case "anything":
      return union(
        [result.put(undefined, union(analysis.deep(items), given, returned.read(), [result]))],
        returned.read(),
      );
  }
}

/** Goes through the code of a function or a class, if that is what `fn` is. Gives what it returns. */
export function invoke(analysis: Analysis, fn: object, self: Objects, args: Arguments): Objects {
  const code = fn instanceof Sketch ? fn : analysis.machine.heap.code.get(fn);
  if (!code) return NONE;
  const { node } = code;
  if (ts.isClassLike(node)) return instantiate(analysis, fn, node, code.scope, args);
  const own = node.kind === Kind.ArrowFunction ? [] : ["this", "arguments"];
  const names = (): string[] => [
    "%return",
    ...own,
    ...parametersOf(node).flatMap(({ name }) => boundNames(name)),
    ...varNames(node.body!),
  ];
  const scope = analysis.scope(node, code.scope, names);
  if (code.home) scope.declare("%home", code.home, true);
  const cell = (name: string): Cell => scope.bindings.get(name)!.value as Cell;
  if (own.length > 0) {
    cell("this").add(self);
    cell("arguments").add([analysis.fresh(node, "arguments").put(undefined, all(args))]);
  }
  const isFirst = !analysis.visited.has(scope);
  analysis.visited.add(scope);
  parametersOf(node).forEach((parameter, index) => {
    const { name, initializer, dotDotDotToken } = parameter;
    const value = dotDotDotToken
      ? [analysis.fresh(parameter).put(undefined, all(args))]
      : union(args.listed?.[index] ?? NONE, args.spread ?? NONE);
    give(
      analysis,
      name,
      isFirst && initializer ? union(value, walk(analysis, initializer, scope)) : value,
      scope,
      isFirst,
    );
    if (ts.isParameterPropertyDeclaration(parameter, node)) analysis.write(self, parameter.name.text, value, parameter);
  });
  if (isFirst) cell("%return").add(walk(analysis, node.body!, scope));
  return cell("%return").read();
}

/** An instance has its class's methods as members. An escaped class may have any of them called. */
function instantiate(
  analysis: Analysis,
  Class: object,
  node: ts.ClassLikeDeclaration,
  outer: Scope,
  args: Arguments,
): Objects {
  const instance = analysis.fresh(node, "instance");
  const scope = analysis.scope(node, outer, () => ["this"]);
  (scope.bindings.get("this")!.value as Cell).add([instance]);
  const isFirst = !analysis.visited.has(scope);
  analysis.visited.add(scope);
  for (const member of node.members) {
    if (isErased(member)) continue;
    const key = member.name && ts.isMemberName(member.name) ? member.name.text : undefined;
    if (ts.isPropertyDeclaration(member)) {
      if (isFirst && member.initializer) instance.put(key, walk(analysis, member.initializer, scope));
    } else if (ts.isFunctionLike(member)) {
      const method = analysis.once(member, outer, () => new Sketch(member as FunctionNode, outer));
      if (ts.isMethodDeclaration(member)) instance.put(key, [method]);
      else instance.put(key ?? "constructor", invoke(analysis, method, [instance], args));
    }
  }
  const heritage = node.heritageClauses?.find(({ token }) => token === Kind.ExtendsKeyword)?.types[0];
  if (!heritage || !isFirst) return [instance];
  const bases = walk(analysis, heritage, outer).filter((base) => base !== Class);
  return union([instance], call(analysis, bases, NONE, { spread: all(args) }, heritage));
}
