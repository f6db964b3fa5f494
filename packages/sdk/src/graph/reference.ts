/** What an `XComArg` is while the graph is built: a proxy that gives references to its fields and refuses all else. */
import type { Expr } from "../manifest.js";
import type { Report } from "./problems.js";

const REFERENCE = Symbol.for("taskflow.reference");

export interface ReferenceInfo {
  expr: Expr;
  /** What messages call it, such as `listFiles().length`. */
  name: string;
  /** Fields whose values are known while wiring: a mapped group's `partial` arguments. */
  known?: Record<string, unknown> | undefined;
}

/** Whether a value is a reference. Unlike most ways of looking at one, this reports nothing. */
export function isReference(value: unknown): boolean {
  return referenceInfo(value) !== undefined;
}

export function referenceInfo(value: unknown): ReferenceInfo | undefined {
  return typeof value === "object" && value !== null && REFERENCE in value
    ? (value as { [REFERENCE]: ReferenceInfo })[REFERENCE]
    : undefined;
}

/** A function that makes references, whose misuse goes to `report`. */
export function referenceMaker(report: Report): (info: ReferenceInfo) => object {
  const refuse = <T>({ name }: ReferenceInfo, use: string, fix: string, standIn: T): T => {
    const message = `${name} is a reference to a value that exists only when the DAG runs, so wiring cannot ${use}.`;
    report({ code: "reference-as-value", message, fix });
    return standIn;
  };
  const inTask = "Pass it to a task, and do that there.";
  const handler: ProxyHandler<ReferenceInfo> = {
    get(info, key) {
      switch (key) {
        case REFERENCE:
          return info;
        case Symbol.toPrimitive:
          return () => refuse(info, "turn it into a string or a number", inTask, "reference");
        case Symbol.iterator:
          return () => refuse(info, "iterate over it", "Map over it: this.someTask.expand(list).", [].values());
        case "then":
          return refuse(info, "await it", "Drop the await, and pass the reference to the next task.", undefined);
      }
      if (typeof key === "symbol") return undefined;
      if (info.known && Object.hasOwn(info.known, key)) return info.known[key];
      return make({ expr: { kind: "field", of: info.expr, key }, name: `${info.name}.${key}` });
    },
    has: (info, key) => (typeof key === "symbol" ? key === REFERENCE : refuse(info, "test for a field", inTask, false)),
    ownKeys: (info) => refuse(info, "spread it or list its fields", "Name each field, or pass it whole.", []),
    getOwnPropertyDescriptor: (info) => refuse(info, "test for a field", inTask, undefined),
    set: (info) => refuse(info, "change it", inTask, true),
    deleteProperty: (info) => refuse(info, "change it", inTask, true),
  };
  const make = (info: ReferenceInfo): object => new Proxy(info, handler);
  return make;
}
