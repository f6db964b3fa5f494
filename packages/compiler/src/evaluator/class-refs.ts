/** Finds, for each class, a way that a worker can take to it: a module, a top-level binding, and properties from there. */
import type { ClassRef } from "@taskflow/sdk/manifest";
import { projectPath } from "../diagnostics/span.js";
import { isCollection, type Heap } from "./heap.js";
import type { Module, Modules } from "./modules.js";
import type { ClassModule } from "./types.js";
import { isObject, Unknown } from "./unknown.js";

interface Route {
  module: Module;
  path: string[];
  /** The top-level binding, if the module does not export it. */
  local: string | undefined;
}

export class ClassRefs {
  /** The modules that the references given out so far lead into. */
  readonly used = new Map<string, ClassModule>();
  readonly #routes = new Map<Module, Map<object, Route>>();

  constructor(
    private readonly modules: Modules,
    private readonly heap: Heap,
    private readonly root: string,
  ) {}

  /** A reference to the class, through one of `preferred` if there is one. */
  refer(Class: object, preferred: (Module | undefined)[]): ClassRef | undefined {
    for (const module of [...preferred, ...this.modules.loaded]) {
      const route = module && this.#routesIn(module).get(Class);
      if (route) return this.#use(route);
    }
    return undefined;
  }

  #use({ module: { file }, path, local }: Route): ClassRef {
    const module = projectPath(this.root, file);
    if (!this.used.has(module)) this.used.set(module, { file, expose: [] });
    const { expose } = this.used.get(module)!;
    if (local && !expose.some((each) => each.local === local)) expose.push({ local, exported: path[0]! });
    return { module, path };
  }

  /** The shortest route to each object, through exports before other bindings. */
  #routesIn(module: Module): Map<object, Route> {
    if (this.#routes.has(module)) return this.#routes.get(module)!;
    const routes = new Map<object, Route>();
    const search = (starts: [unknown, Route][]): void => {
      for (const [value, route] of starts) {
        if (!isObject(value) || routes.has(value) || this.heap.see(value, module.source) instanceof Unknown) continue;
        routes.set(value, route);
        if (isCollection(value) || this.heap.bound.has(value)) continue;
        for (const [key, member] of this.heap.contents(value)) {
          if (!isObject(member) || typeof key === "symbol" || key === "prototype") continue;
          starts.push([member, { ...route, path: [...route.path, String(key)] }]);
        }
      }
    };
    // A bundle sees all of a CommonJS module as its default export.
    const isWhole = module.commonjs !== undefined || module.links.exports.has("=");
    search(
      [...this.modules.exports.all(module)].map(([name, { value }]) => [
        value,
        { module, path: isWhole ? ["default", name] : [name], local: undefined },
      ]),
    );
    const locals = isWhole
      ? []
      : [...module.scope.bindings].filter(([name]) => !module.links.imports.has(name) && name !== "default");
    search(locals.map(([local, { value }]) => [value, { module, path: [`taskflow$${local}`], local }]));
    this.#routes.set(module, routes);
    return routes;
  }
}
