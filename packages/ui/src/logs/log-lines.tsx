import type { Input, LogRange } from "@taskflow/server/api/types";
import { useVirtualizer } from "@tanstack/react-virtual";
import { FileText } from "lucide-react";
import { memo, useCallback, useEffect, useLayoutEffect, useMemo, useRef, useState, type ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { Empty } from "../components/feedback.js";
import { formatBytes, wallClock } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { useStore } from "../lib/store.js";
import { extend, lineAt, linesOf, parseLine } from "./lines.js";

/** Names an attempt's log. */
export type LogName = Pick<Input<"getLog">, "runId" | "taskId" | "map" | "attempt">;

/** How many bytes one request reads. */
export const RANGE_BYTES = 1 << 16;

const LINE_HEIGHT = 19;
/** More is read once the view is within this many lines of the end of what is held. */
const NEAR_LINES = 100;
const POLL_MS = 400;
/** Text that the browser has to wrap is costly, so a longer line is cut. */
const LONGEST_LINE = 20_000;
const MOST_MARKS = 200;

function marked(text: string, search: string): ReactNode {
  if (search === "") return text;
  const pattern = new RegExp(`(${search.replaceAll(/[^\w\s]/g, "\\$&")})`, "i");
  return text
    .split(pattern)
    .map((part, index) => (index % 2 && index < 2 * MOST_MARKS ? <mark key={index}>{part}</mark> : part));
}

const LineText = memo(function LineText({ raw, search }: { raw: string; search: string }): ReactNode {
  const { time, level, text } = parseLine(raw, search);
  const shown = useStore(zone);
  return (
    <>
      {time && (
        <>
          <time dateTime={time} title={time}>
            {wallClock(time, shown).slice(11)}
          </time>{" "}
          <span className="log-level" data-level={level}>
            {level!.padEnd(5)}
          </span>{" "}
        </>
      )}
      {marked(text.slice(0, LONGEST_LINE), search)}
      {text.length > LONGEST_LINE && <em className="muted"> … download the log for the rest of this line</em>}
    </>
  );
});

interface Props {
  log: LogName;
  /** The range to open at: at its end if `atEnd`, and otherwise at its first line. */
  first: LogRange;
  atEnd: boolean;
  /** Whether the first line of `first` is the chosen match. */
  isMatch: boolean;
  search: string;
  /** Called when the reader is at the end, and the log grows too fast to be read in order. */
  onOutrun: () => void;
}

/** A window on a log of any size, which slides as the reader scrolls and follows the log's end. */
export function LogLines({ log, first, atEnd, isMatch, search, onOutrun }: Props): ReactNode {
  const [ranges, setRanges] = useState<readonly LogRange[]>([first]);
  const [tail, setTail] = useState(first);
  const lines = useMemo(() => linesOf(ranges), [ranges]);
  const scroller = useRef<HTMLDivElement>(null);
  const end = ranges.at(-1)!.end;
  const following = useRef(atEnd);
  const virtualizer = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => LINE_HEIGHT,
    getItemKey: useCallback((index: number) => lines[index]!.key, [lines]),
    initialOffset: atEnd ? lines.length * LINE_HEIGHT : 0,
    anchorTo: "end",

    scrollEndThreshold: LINE_HEIGHT,
    paddingStart: 8,
    paddingEnd: 8,
    overscan: 12,
  });
  useLayoutEffect(() => {
    if (following.current) virtualizer.scrollToEnd();
  }, [end, virtualizer]);
  // Only scrolling up stops the following: the view is also away from the end for a moment whenever lines arrive.
  const lastTop = useRef(0);
  const onScroll = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current!;
    if (scrollHeight - scrollTop - clientHeight < LINE_HEIGHT) following.current ||= !isMatch && end >= tail.size;
    else if (scrollTop < lastTop.current) following.current = false;
    lastTop.current = scrollTop;
  };

  const items = virtualizer.getVirtualItems();
  const start = ranges[0]!.start;
  const holdsFirst = start <= first.start && first.start < end;
  const matchLine = useMemo(
    () => (isMatch && holdsFirst ? lineAt(lines, first.start) : -1),
    [isMatch, holdsFirst, lines, first],
  );
  // The lines before the match arrive after it, and push it out of sight.
  const centred = useRef(false);
  useLayoutEffect(() => {
    if (matchLine < 0 || centred.current || start === first.start) return;
    centred.current = true;
    virtualizer.scrollToIndex(matchLine, { align: "center" });
  }, [matchLine, start, first, virtualizer]);
  const nearStart = start > 0 && items.length > 0 && items[0]!.index < NEAR_LINES;
  const nearEnd = (items.at(-1)?.index ?? 0) >= lines.length - NEAR_LINES;
  const earlier = useApi("getLog", { ...log, end: start, bytes: RANGE_BYTES }, { enabled: nearStart, gcTime: 0 }).data;
  const later = useApi(
    "getLog",
    { ...log, start: end, bytes: RANGE_BYTES },
    { enabled: nearEnd, gcTime: 0, refetchInterval: tail.live && POLL_MS },
  ).data;
  useEffect(() => {
    if (earlier) setRanges((held) => extend(held, earlier));
  }, [earlier]);
  useEffect(() => {
    if (!later) return;

    if (following.current && later.end < later.size) onOutrun();
    setTail(later);
    setRanges((held) => extend(held, later));
  }, [later]);

  return (
    <>
      <div
        ref={scroller}
        className="log scroll"
        role="log"
        aria-label="Log"
        aria-live="off"
        onScroll={onScroll}
        tabIndex={0}
      >
        {lines.length === 0 && (
          <Empty icon={FileText} title={tail.live ? "No output yet" : "No output"}>
            Whatever the task and its child processes print appears here.
          </Empty>
        )}
        <div className="virtual" style={{ height: lines.length && virtualizer.getTotalSize() }}>
          {items.map(({ index, key, start }) => (
            <div
              key={key}
              ref={virtualizer.measureElement}
              data-index={index}
              className="log-line"
              aria-current={index === matchLine}
              style={{ top: start }}
            >
              <LineText raw={lines[index]!.text} search={search} />
            </div>
          ))}
        </div>
      </div>
      <p className="log-status row muted small">
        {tail.live && (
          <span className="tag" data-tone="info">
            Live
          </span>
        )}
        <span className="push">
          {end < tail.size ? `Around ${formatBytes(end)} of ` : ""}
          {formatBytes(tail.size)}
        </span>
      </p>
    </>
  );
}
