import { taskGroup } from "@taskflow/sdk/decorators";
import type { Flow, Many, XComArg } from "@taskflow/sdk/wiring-types";
import { use } from "@taskflow/sdk/wiring";

/** In a test's wiring: a mapped group `each` with this body. */
export function perItem(list: Many<string>, body: (item: XComArg<string>) => unknown): XComArg<unknown[]> {
  class Groups {
    @taskGroup()
    each(this: Flow<Groups>, item: XComArg<string>): unknown {
      return body(item);
    }
  }
  return use(Groups).each.expand(list);
}
