/** The statements that join files: `include`, `import`, `extends` and `block`. */
import type { Block, Expression, Import, Include } from "@taskflow/sdk/jinja/ast";
import { Fragment } from "../fragment.js";
import { fromFragment } from "./convert.js";
import { refuse } from "./error.js";
import { evaluate } from "./evaluate.js";
import { Frame, type Source } from "./frame.js";
import { execute } from "./interpreter.js";
import { callable, Fields } from "./python/callable.js";
import { isCollection } from "./python/containers.js";
import { memberOf } from "./python/members.js";
import { itemsOf, textOf } from "./python/values.js";

/** The first that exists of the files that an expression names. */
async function find(file: Expression, frame: Frame): Promise<Source | string[]> {
  const value = await evaluate(file, frame);
  const names = (isCollection(value) ? itemsOf(value) : [value]).map(textOf);
  for (const name of names) {
    const source = await frame.page.environment.load(name, frame.source);
    if (source) return source;
  }
  return names;
}

function required(found: Source | string[]): Source {
  return Array.isArray(found) ? refuse(`there is no template file "${found.join('" or "')}" in the build.`) : found;
}

/** Renders the frame's source, and the files that it extends. */
export async function renderPage(frame: Frame, out: Fragment): Promise<void> {
  const { page, source } = frame;
  for (const block of source.blocks)
    page.blocks.set(block.name, [...(page.blocks.get(block.name) ?? []), { block, frame }]);
  const link = source.body.find((node) => node.type === "extends");
  const at = link ? source.body.indexOf(link) : Infinity;
  await execute(source.body.slice(0, at), frame, out);
  if (!link) return;

  const parent = required(await find(link.file, frame));
  // After `extends`, a file prints only through its blocks.
  const rest = source.body.slice(at + 1).filter(({ type }) => !["text", "block"].includes(type));
  const unprinted = new Fragment();
  await execute(rest, frame, unprinted);
  if (unprinted.toString().trim()) refuse("a file that extends another can print only inside its blocks.");
  await frame.nest(() => renderPage(new Frame(page, parent, frame, frame.names), out));
}

export async function renderBlock(node: Block, caller: Frame, out: Fragment, level = 0): Promise<void> {
  const { block, frame } =
    caller.page.blocks.get(node.name)?.[level] ?? refuse(`the block "${node.name}" has no super().`);
  const inner = new Frame(frame.page, frame.source, node.isScoped ? caller : frame);
  const overridden = callable("", async () => {
    const nested = new Fragment();
    await renderBlock(node, caller, nested, level + 1);
    return fromFragment(nested);
  });
  inner.names.set("super", overridden);
  await caller.nest(() => execute(block.body, inner, out));
}

/** Renders another file, and gives the frame that holds what it has set. */
async function renderOther(source: Source, withContext: boolean, caller: Frame, out: Fragment): Promise<Frame> {
  const page = { ...caller.page, hasContext: withContext && caller.page.hasContext, blocks: new Map() };
  const frame = new Frame(page, source, withContext ? caller : undefined);
  await caller.nest(() => renderPage(frame, out));
  return frame;
}

export async function includeFile(
  { file, withContext, ignoresMissing }: Include,
  frame: Frame,
  out: Fragment,
): Promise<void> {
  const found = await find(file, frame);
  if (!(ignoresMissing && Array.isArray(found))) await renderOther(required(found), withContext, frame, out);
}

export async function importFile({ file, withContext, names }: Import, frame: Frame): Promise<void> {
  const source = required(await find(file, frame));
  const imported = await renderOther(source, withContext, frame, new Fragment());
  const exported = [...imported.names].filter(([name]) => !name.startsWith("_"));
  const module = new Fields("an imported file", Object.fromEntries(exported));
  for (const { name, alias } of names) frame.names.set(alias, name ? memberOf(module, name, source.name) : module);
}
