/** Calls of groups: `group(...)` and `@taskGroup` methods, plain or mapped. */
import type { Expr, MethodRef, SourcePosition } from "../manifest.js";
import type { Builder } from "./builder.js";
import { layOver, type Mapping } from "./draft.js";
import type { GroupLayer } from "./settings.js";

export interface GroupCall {
  /** The id unless a layer gives one. */
  name: string;
  body(args: unknown[]): unknown;
  /** The options of the `@taskGroup` or of `group()`. */
  declared: GroupLayer;
  /** The `@taskGroup` method, whose `defaults` may hold callbacks. */
  code?: MethodRef;
  source: SourcePosition | undefined;
}

/** Groups of the same name are repeats of one another, whatever made them. */
const ANY_GROUP = Symbol("group");

/** Adds the group and runs its body once: with `args`, or if mapped with the item. */
export function callGroup(
  builder: Builder,
  call: GroupCall,
  overrides: GroupLayer[],
  args: unknown[],
  mapping?: Mapping,
): object {
  const { declared, code, source } = call;
  const overriddenId = overrides.findLast((layer) => layer.id !== undefined)?.id;
  const label = overriddenId ?? declared.id ?? call.name;
  const layers = [declared, ...overrides];
  const scope = builder.addGroup(
    { label, chosenBy: overriddenId === undefined ? "declaration" : "call", owner: ANY_GROUP },
    {
      prefixIds: layers.findLast((layer) => layer.prefixIds !== undefined)?.prefixIds ?? true,
      defaults: layers.reduce((weaker, layer) => layOver(weaker, layer.defaults ?? {}, code), builder.scope.defaults),
      map: mapping?.list,
      source,
    },
  );
  const { id } = scope.group;
  const { retries, maxActive } = Object.assign({}, ...layers) as GroupLayer;
  Object.assign(scope.group, retries && { retries }, maxActive && { maxActive });
  const returned = builder.inside(scope, () =>
    call.body(mapping ? [mapping.argument({ kind: "item", of: id })] : args),
  );
  if (!mapping) return builder.wired(scope, returned, id);
  const expr: Expr = { kind: "collect", group: id, each: builder.expr(returned, `The result of ${id}`) };
  return builder.wired(scope, builder.reference({ expr, name: `${id}.expand()` }), id);
}
