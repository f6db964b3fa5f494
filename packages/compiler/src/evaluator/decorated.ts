/** Questions about the classes that the SDK's decorators have recorded. */
import { dag } from "@taskflow/sdk/decorators";
import { dagMetadata, methodMetadata } from "@taskflow/sdk/metadata";

export function isDagDecorator(value: unknown): boolean {
  return value === dag;
}

export function isDag(value: unknown): value is new () => object {
  return dagMetadata(value) !== undefined;
}

export function isTask(value: unknown): boolean {
  const kind = methodMetadata(value)?.kind;
  return kind !== undefined && kind !== "group";
}

/** The methods of a class, inherited ones too. */
export function methodsOf(Class: Function): Function[] {
  const methods: Function[] = [];
  for (
    let home = Class.prototype as object | null;
    home && home !== Object.prototype;
    home = Object.getPrototypeOf(home) as object | null
  ) {
    for (const key of Object.getOwnPropertyNames(home)) {
      const value: unknown = Object.getOwnPropertyDescriptor(home, key)!.value;
      if (typeof value === "function" && key !== "constructor") methods.push(value);
    }
  }
  return methods;
}

/** Whether it is a DAG's class or a task library's. */
export function isDagOrLibrary(Class: Function): boolean {
  return isDag(Class) || methodsOf(Class).some((method) => methodMetadata(method));
}
