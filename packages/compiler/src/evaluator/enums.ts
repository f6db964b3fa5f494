/** The declarations that TypeScript adds to JavaScript and that leave a value behind: enums and namespaces. */
import { ts } from "ts-morph";
import { evaluate, keyOf } from "./expressions.js";
import { getMember, setMember } from "./members.js";
import { UNINITIALIZED, type Scope } from "./scope.js";
import { executeAll, hoist } from "./statements.js";
import { declaredBy, hasModifier, Kind, statementsOf } from "./syntax.js";
import { isObject, unknownAt } from "./unknown.js";
import { initialize, readVariable } from "./variables.js";

export function declareEnum(node: ts.EnumDeclaration, outer: Scope): void {
  const { machine } = outer;
  const object = mergedObject(node.name.text, outer, node);
  const scope = membersInScope(object, outer);
  let next: unknown = 0;
  for (const { name, initializer } of node.members) {
    const key = keyOf(name, scope) as string;
    const value = machine.need(initializer ? evaluate(initializer, scope) : next, name, "This enum");
    setMember(object, key, value, machine, name);
    if (typeof value === "number") setMember(object, value, key, machine, name);
    scope.declare(key, value, true);
    next = typeof value === "number" ? value + 1 : undefined;
  }
}

export function declareNamespace(node: ts.ModuleDeclaration, outer: Scope): void {
  const { body } = node;
  const object = mergedObject(node.name.text, outer, node);
  if (!body) return;
  const scope = membersInScope(object, outer).child();
  const isNested = ts.isModuleDeclaration(body);
  if (isNested) scope.declare(body.name.text, Reflect.get(object, body.name.text) ?? UNINITIALIZED);
  else hoist(body, scope, true);
  for (const statement of isNested ? [body] : statementsOf(body)) {
    executeAll([statement], scope);
    if (!isNested && !hasModifier(statement, Kind.ExportKeyword)) continue;
    for (const { name, constant } of declaredBy(statement)) {
      const binding = scope.lookup(name)!;
      // An exported `let` is one value with two names, the variable and the property.
      if (ts.isVariableStatement(statement) && !constant) {
        outer.machine.heap.lose(binding, unknownAt("unsupported", statement, "exports a variable from a namespace"));
      }
      setMember(object, name, binding.value, outer.machine, statement);
    }
  }
}

/** The value of `A.B.C` in `import X = A.B.C`. */
export function evaluateEntity(name: ts.EntityName, scope: Scope): unknown {
  if (ts.isIdentifier(name)) return readVariable(name.text, scope, name);
  return getMember(evaluateEntity(name.left, scope), name.right.text, scope.machine, name);
}

/** The object that earlier declarations of this name made, or a new one. */
function mergedObject(name: string, scope: Scope, node: ts.Node): object {
  const { value } = scope.lookup(name)!;
  if (isObject(value))
    return scope.machine.need(scope.machine.heap.see(value, node), node, "This declaration") as object;
  const object = {};
  initialize(name, object, scope, node);
  return object;
}

function membersInScope(object: object, outer: Scope): Scope {
  const scope = outer.child();
  for (const [name, value] of Object.entries(object)) scope.declare(name, value, true);
  return scope;
}
