/** Reads which names a Python module binds, with no Python at hand. */

const COMMENT_OR_STRING =
  /#.*|"""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''|"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*'/g;
const NAME = /[\p{ID_Start}_]\p{ID_Continue}*/gu;
const DEFINITION = /^\s*(?:async\s+def|def|class)\s+([^\s(:[]+)/;
/** With one of these, only running the module would tell. */
const DYNAMIC = /\bimport\s*\*|^def\s+__getattr__\b|\b(?:globals|vars|exec|setattr)\s*\(|\bglobal\s/m;

export interface ModuleNames {
  /** The functions and classes that it defines. */
  defined: string[];
  /** Whether it may have this name. In doubt, it does. */
  mayBind(name: string): boolean;
}

export function moduleNames(source: string): ModuleNames {
  const code = source.replaceAll(/\r\n?/g, "\n").replaceAll(COMMENT_OR_STRING, "");
  const defined: string[] = [];
  const others = new Set<string>();
  let bodyDeeperThan = Infinity;
  for (const line of logicalLines(code)) {
    const indent = line.search(/\S/);
    if (indent < 0 || indent > bodyDeeperThan) continue;
    const [, name] = DEFINITION.exec(line) ?? [];
    bodyDeeperThan = name === undefined ? Infinity : indent;
    if (name !== undefined) defined.push(name);
    else {
      const binders = /\b(?:import|as|for)\b/.test(line) ? line : line.slice(0, line.lastIndexOf("=") + 1);
      for (const each of binders.match(NAME) ?? []) others.add(each);
    }
  }
  return { defined, mayBind: (name) => defined.includes(name) || others.has(name) || DYNAMIC.test(code) };
}

/** A statement goes on past a line that ends with a backslash, or within brackets. */
function* logicalLines(code: string): Generator<string> {
  let [statement, depth] = ["", 0];
  for (const line of code.split("\n")) {
    statement += `${line} `;
    for (const [bracket] of line.matchAll(/[()[\]{}]/g)) depth += "([{".includes(bracket) ? 1 : -1;
    if (depth > 0 || line.endsWith("\\")) continue;
    yield statement;
    [statement, depth] = ["", 0];
  }
  yield statement;
}
