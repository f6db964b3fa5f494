import type { InstanceDetail, Output } from "@taskflow/server/api/types";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { ArrowDownToLine, ArrowUpToLine, ChevronDown, ChevronUp, Download } from "lucide-react";
import { useEffect, useId, useState, type ReactNode } from "react";
import { LEAST_REST_MS, REST_FACTOR } from "../api/live.js";
import { apiQuery, useAction } from "../api/queries.js";
import { call } from "../api/session.js";
import { IconButton, SearchBox, Select } from "../components/controls.js";
import { Loaded } from "../components/feedback.js";
import { download } from "../lib/files.js";
import { formatNumber } from "../lib/format.js";
import { navigate } from "../lib/prefix.js";
import { STATE_LABELS } from "../lib/states.js";
import type { Target } from "../tasks/actions.js";
import { LogLines, RANGE_BYTES, type LogName } from "./log-lines.js";

const MOST_MATCHES = 1000;

/** Where the reader last jumped to: an offset, or with none the end. Each jump opens a new window on the log. */
interface Jump {
  start?: number;
  match?: number;
}

function LogWindow({
  log,
  jump,
  search,
  onOutrun,
}: {
  log: LogName;
  jump: Jump;
  search: string;
  onOutrun: () => void;
}): ReactNode {
  // Each window reads its own first range once; `LogLines` reads on from there.
  const query = useQuery({
    ...apiQuery("getLog", { ...log, start: jump.start, bytes: RANGE_BYTES }),
    queryKey: ["getLog", log, useId()],
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {(first) => (
        <LogLines
          log={log}
          first={first}
          atEnd={jump.start === undefined}
          isMatch={jump.match !== undefined}
          search={search}
          onOutrun={onOutrun}
        />
      )}
    </Loaded>
  );
}

/** The lines that hold `text`. While the log grows it is searched again, and the longer that takes, the less often. */
function useLogSearch(log: LogName, text: string): UseQueryResult<Output<"searchLog">> {
  const input = { ...log, text, limit: MOST_MATCHES };
  return useQuery({
    queryKey: ["searchLog", input],
    async queryFn({ signal }) {
      const started = performance.now();
      return { ...(await call("searchLog", input, signal)), took: performance.now() - started };
    },
    refetchInterval: ({ state: { data } }) =>
      data?.live === true && data.items.length < MOST_MATCHES && Math.max(LEAST_REST_MS, REST_FACTOR * data.took),
    enabled: text !== "",
    gcTime: 0,
  });
}

function LogView({ log, children }: { log: LogName; children: ReactNode }): ReactNode {
  const [jump, setJump] = useState<Jump & { id: number }>({ id: 0 });
  const go = (to: Jump): void => setJump(({ id }) => ({ ...to, id: id + 1 }));
  // A `key` for each attempt would take the focus from the toolbar.
  const [attempt, setAttempt] = useState(log.attempt);
  if (attempt !== log.attempt) {
    setAttempt(log.attempt);
    go({});
  }
  const [search, setSearch] = useState("");
  const found = useLogSearch(log, search);
  const matches = found.data?.items ?? [];
  const step = (by: 1 | -1): void => {
    const match = ((jump.match ?? Math.min(0, -by)) + by + matches.length) % matches.length;
    if (matches.length > 0) go({ start: matches[match]!.offset, match });
  };
  const firstOffset = matches[0]?.offset;
  useEffect(() => {
    if (firstOffset !== undefined) go({ start: firstOffset, match: 0 });
  }, [firstOffset, search, attempt]);
  const save = useAction(async () =>
    download(`${[log.taskId, log.map, log.attempt].filter(Boolean).join("-")}.log`, await call("downloadLog", log)),
  );
  const count = `${formatNumber(matches.length)}${matches.length === MOST_MATCHES ? "+" : ""}`;
  const position = matches.length === 0 ? "No matches" : `${(jump.match ?? -1) + 1} of ${count}`;
  return (
    <>
      <div className="toolbar log-toolbar">
        {children}
        <SearchBox
          label="Search the log"
          value={search}
          onChange={setSearch}
          onKeyDown={(event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1)}
        />
        {search && (
          <span className="row log-buttons">
            <span className="muted small number nowrap" role="status">
              {found.data ? position : (found.error?.message ?? "Searching…")}
            </span>
            <IconButton icon={ChevronUp} label="Previous match" onClick={() => step(-1)} />
            <IconButton icon={ChevronDown} label="Next match" onClick={() => step(1)} />
          </span>
        )}
        <span className="row log-buttons push">
          <IconButton icon={ArrowUpToLine} label="Go to the start" onClick={() => go({ start: 0 })} />
          <IconButton icon={ArrowDownToLine} label="Go to the end" onClick={() => go({})} />
          <IconButton icon={Download} label="Download the log" disabled={save.isPending} onClick={save.run} />
        </span>
      </div>
      <LogWindow key={jump.id} log={log} jump={jump} search={search} onOutrun={() => go({})} />
    </>
  );
}

interface Props {
  place: Target;
  instance: InstanceDetail;
  attempt: number;
  attemptHref: (attempt: string) => string;
}

/** The log of one attempt, with a search over all of it. Attempt 0 holds the callbacks of a task that never started. */
export function AttemptLog({ place, instance, attempt, attemptHref }: Props): ReactNode {
  const log = {
    runId: place.runId,
    taskId: place.taskId,
    map: place.mapIndex.join(".") || undefined,
    attempt: attempt || undefined,
  };
  const states = new Map(instance.history.filter((past) => past.attempt > 0).map((past) => [past.attempt, past.state]));
  const options = [...states].map(
    ([number, state]) => [String(number), `Attempt ${number} · ${STATE_LABELS[state]}`] as const,
  );
  return (
    <LogView log={log}>
      {options.length > 1 && (
        <Select
          label="Attempt"
          value={String(attempt)}
          options={options}
          onChange={(value) => navigate(attemptHref(value))}
        />
      )}
    </LogView>
  );
}
