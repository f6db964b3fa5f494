import type { Input, Operation, Output, Page, Role } from "@taskflow/server/api/types";
import { allows, grantsOf } from "@taskflow/server/client/roles";
import {
  hashKey,
  keepPreviousData,
  QueryClient,
  useInfiniteQuery,
  useMutation,
  useQuery,
  type UseQueryOptions,
  type UseQueryResult,
} from "@tanstack/react-query";
import { useCallback, useMemo, useRef } from "react";
import { toast } from "../components/toast.js";
import { call } from "./session.js";

/** An input may hold a bigint, which the stock hash refuses. */
function queryKeyHashFn(key: readonly unknown[]): string {
  const plain = JSON.stringify(key, (_, value: unknown) =>
    typeof value === "bigint" ? { bigint: `${value}` } : value,
  );
  return hashKey(JSON.parse(plain) as unknown[]);
}

/** The cache of answers, each under `[operation, input]`. `live.ts` says when one is out of date. */
export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so the browser's idea of being offline says nothing.
    queries: { retry: false, networkMode: "always", staleTime: Infinity, gcTime: 60_000, queryKeyHashFn },
    mutations: { networkMode: "always" },
  },
});

interface Options {
  /** Default: true. */
  enabled?: boolean;
  /** Show the last input's answer while the next one loads. Default: false. */
  keep?: boolean;
  /** Also ask again after this many milliseconds. Default: never. */
  refetchInterval?: number | false;
  /** How many milliseconds an answer that is out of sight is kept. Default: a minute. */
  gcTime?: number;
}

/** The key and the function under which an operation's answer is cached. */
export function apiQuery<Name extends Operation>(name: Name, input: Input<Name>): UseQueryOptions<Output<Name>> {
  return { queryKey: [name, input], queryFn: ({ signal }) => call(name, input, signal) };
}

/** An operation's answer, kept up to date. */
export function useApi<Name extends Operation>(
  name: Name,
  input: Input<Name>,
  { keep, ...options }: Options = {},
): UseQueryResult<Output<Name>> {
  return useQuery<Output<Name>>({
    ...apiQuery(name, input),
    placeholderData: keep ? keepPreviousData : undefined,
    ...options,
  });
}

type PagedOperation = { [Name in Operation]: Output<Name> extends Page<unknown> ? Name : never }[Operation];
type ItemOf<Name extends Operation> = Output<Name> extends Page<infer Item> ? Item : never;

/** The pages of a list that have been read so far. */
export interface Pages<Item> {
  data: Item[] | undefined;
  error: Error | null;
  refetch: () => unknown;
  /** Whether the list goes on. */
  partial: boolean;
  /** Reads the next page. It is absent at the end of the list and while a page is being read. */
  more: (() => void) | undefined;
}

/** A list is kept this long after it is left, so that Back finds all the pages that had been read. */
const KEPT_LIST_MS = 5 * 60_000;

/** A paged list, kept up to date. */
export function usePages<Name extends PagedOperation>(
  name: Name,
  input: Input<Name>,
  { keep = true, ...options }: Options = {},
): Pages<ItemOf<Name>> {
  const { data, error, refetch, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey: [name, input, "pages"],
    queryFn: async ({ pageParam, signal }) =>
      (await call(name, { limit: 100, ...input, cursor: pageParam }, signal)) as Page<ItemOf<Name>>,
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    placeholderData: keep ? keepPreviousData : undefined,
    gcTime: KEPT_LIST_MS,
    ...options,
  });
  const items = useMemo(() => data?.pages.flatMap((page) => page.items), [data]);
  const more = useCallback(() => void fetchNextPage(), [fetchNextPage]);
  return {
    data: items,
    error,
    refetch,
    partial: hasNextPage,
    more: hasNextPage && !isFetching && !error ? more : undefined,
  };
}

/** Something that the user can have done. */
export interface Action {
  /** Does nothing while the last call is under way. */
  run: () => void;
  /** Forgets the last error. */
  reset: () => void;
  isPending: boolean;
  error: Error | null;
}

/** A change, after which every view is read again. */
export function useChange(act: () => Promise<unknown>, onError?: (error: Error) => void): Action {
  // `isPending` changes only with the next render, which a second click may precede.
  const busy = useRef(false);
  const { mutate, reset, isPending, error } = useMutation({
    mutationFn: () => act().finally(() => (busy.current = false)),
    onError,
  });
  const run = (): void => {
    if (busy.current) return;
    busy.current = true;
    mutate();
  };
  return { run, reset, isPending, error };
}

/** A change that needs no dialog. A failure is shown as a toast. */
export function useAction(act: () => Promise<unknown>): Action {
  return useChange(act, (error) => toast(error.message, "bad"));
}

/** Whether the user has a role for a DAG with these tags or, without, for all. Views show no action that would be refused. */
export function useAllowed(role: Role, tags?: readonly string[]): boolean {
  return allows(useApi("getStatus", {}).data?.token.grants ?? [], role, tags);
}

/** Whether the user may trigger, repair, pause and approve this DAG or, without one, any DAG. */
export function useMayOperate(dagId?: string): boolean {
  const grants = grantsOf(useApi("getStatus", {}).data?.token.grants ?? [], "operator");
  const byTag = dagId !== undefined && grants.length > 0 && !allows(grants, "operator");
  const tags = useApi("getDag", { dagId: dagId! }, { enabled: byTag }).data?.tags;
  return byTag ? allows(grants, "operator", tags) : grants.length > 0;
}
