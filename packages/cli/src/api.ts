/** Commands are written against the API's operations, which reach a server over HTTP or the project's store directly. */
import type { Store } from "@taskflow/runtime/api";
import { isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import type { Input, Operation, Output, Page } from "@taskflow/server/api/types";
import { callLocally } from "@taskflow/server/local";
import type { ServerOptions } from "./arguments.js";
import { note, paint } from "./output.js";
import { serverOf } from "./remote/logins.js";
import { withStore } from "./with-store.js";

const LARGEST_PAGE = 1000;

export interface Api {
  call<Name extends Operation>(name: Name, input: Input<Name>): Promise<Output<Name>>;
  /** Without a server: the project's store. */
  store?: Store;
  /** With a server: its address. */
  url?: string;
}

export function localApi(store: Store): Api {
  return {
    store,
    call: (name, input) =>
      callLocally(
        store,
        name,
        input,
        async (work) => (await import("./with-scheduler.js")).withScheduler(store, { kind: "edit" }, work),
        async () => (await import("./current-build.js")).hasUnbuiltEdits(store),
      ),
  };
}

/** Runs `work` on the server that the flags or the login name, or else on the project's store. Import this lazily. */
export async function withApi<T>(flags: ServerOptions, work: (api: Api) => Promise<T>): Promise<T> {
  const url = serverOf(flags);
  if (url === undefined) return withStore((store) => work(localApi(store)));
  const byLogin = flags.server === undefined;
  if (byLogin && process.stderr.isTTY) note(paint("dim", `On ${url}`, process.stderr));
  try {
    return await work((await import("./remote/connect.js")).connect(url));
  } catch (error) {
    if (!byLogin || !isTaskflowError(error) || !["not_found", "failed"].includes(error.kind)) throw error;
    const hint = `You are signed in to ${url}. For this project's own store, add --local.`;
    throw new TaskflowError(error.kind, `${error.message}\n${hint}`, error.issues);
  }
}

type ItemOf<Name extends Operation> = Output<Name> extends Page<infer Item> ? Item : never;

/** Up to `limit` items of a paged list, in as many calls as that takes. */
export async function readPages<Name extends Operation>(
  api: Api,
  name: Name,
  input: Input<Name>,
  limit = Infinity,
): Promise<Page<ItemOf<Name>>> {
  let page: Page<ItemOf<Name>> = { items: [], next: null };
  do {
    const paging = {
      limit: Math.min(limit - page.items.length, api.store ? Infinity : LARGEST_PAGE),
      cursor: page.next ?? undefined,
    };
    const { items, next } = (await api.call(name, Object.assign({}, input, paging))) as typeof page;
    page = { items: page.items.concat(items), next };
  } while (page.next !== null && page.items.length < limit);
  return page;
}
