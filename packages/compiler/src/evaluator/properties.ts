/** Looks at objects without running any of their code. */
import { types } from "node:util";

/** The object and its prototypes. It ends before a proxy, whose traps must not run. */
export function chainOf(object: object): object[] {
  const chain: object[] = [];
  for (let at: object | null = object; at && !types.isProxy(at); at = Object.getPrototypeOf(at) as object | null)
    chain.push(at);
  return chain;
}

/** The property that `object[key]` reads. */
export function findProperty(object: object, key: PropertyKey): PropertyDescriptor | undefined {
  const holder = chainOf(object).find((each) => Object.hasOwn(each, key));
  return holder && Object.getOwnPropertyDescriptor(holder, key);
}
