import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useRef, type CSSProperties, type MouseEvent, type ReactNode } from "react";
import { navigate } from "../lib/prefix.js";
import { useKeptScroll } from "../lib/returning.js";

/** One column of a `Table`. */
export interface Column<Row> {
  title: string;
  /** Shown in place of the title. */
  head?: ReactNode;
  /** Pixels, or a share of the remaining width such as `"2fr"`. */
  width: number | `${number}fr`;
  cell: (row: Row) => ReactNode;
  /** Left out where the table is narrow. Default: false. */
  optional?: boolean;
  /** Holds buttons, so it is aligned to the end and its title is only read out. Default: false. */
  actions?: boolean;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  /** Default: the position of the row. */
  rowKey?: (row: Row) => string;
  /** Pixels. Default: 40. */
  rowHeight?: number;
  /** Where a click on the row leads. One of its cells holds the same link, for the keyboard. */
  href?: (row: Row) => string;
  /** Called when the last rows come into view. */
  onEnd?: (() => void) | undefined;
  /** Shown in place of a table with no rows. */
  empty: ReactNode;
}

function tracks<Row>(columns: Column<Row>[]): string {
  return columns.map(({ width }) => (typeof width === "number" ? `${width}px` : `minmax(0, ${width})`)).join(" ");
}

function cellClass<Row>({ optional, actions }: Column<Row>): string {
  return `cell${optional ? " optional" : ""}${actions ? " actions" : ""}`;
}

function follow(event: MouseEvent, href: string): void {
  if (!(event.target as Element).closest("a, button, label") && !getSelection()?.toString()) navigate(href);
}

/** A table that fills its view, scrolls by itself and renders only the rows in sight. */
export function Table<Row>({
  label,
  columns,
  rows,
  rowKey,
  rowHeight = 40,
  href,
  onEnd,
  empty,
}: TableProps<Row>): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    overscan: 8,
  });
  const onScroll = useKeptScroll(label, scroller, rows.length);
  const items = virtualizer.getVirtualItems();
  const atEnd = items.at(-1)?.index === rows.length - 1;
  useEffect(() => {
    if (atEnd) onEnd?.();
  }, [atEnd, onEnd]);

  if (rows.length === 0) return empty;
  const style = {
    "--columns": tracks(columns),
    "--narrow-columns": tracks(columns.filter((column) => !column.optional)),
  };
  return (
    <div
      ref={scroller}
      className="table"
      onScroll={onScroll}
      role="table"
      tabIndex={0}
      aria-label={label}
      aria-rowcount={rows.length + 1}
      style={style as CSSProperties}
    >
      <div className="table-row table-head" role="row">
        {columns.map((column) => (
          <div key={column.title} className={cellClass(column)} role="columnheader">
            {column.head ?? <span className={column.actions ? "unseen" : "clip"}>{column.title}</span>}
          </div>
        ))}
      </div>
      <div className="virtual" role="rowgroup" style={{ height: virtualizer.getTotalSize() }}>
        {items.map(({ index, start }) => {
          const row = rows[index]!;
          return (
            <div
              key={rowKey?.(row) ?? index}
              className={href ? "table-row clickable" : "table-row"}
              role="row"
              aria-rowindex={index + 2}
              style={{ top: start, height: rowHeight }}
              onClick={href && ((event) => follow(event, href(row)))}
            >
              {columns.map((column) => (
                <div key={column.title} className={cellClass(column)} role="cell">
                  {column.cell(row)}
                </div>
              ))}
            </div>
          );
        })}
      </div>
    </div>
  );
}

/** Text that is cut off at the end of its cell, and whole in its tooltip. */
export function Clipped({ text, className = "" }: { text: string | null | undefined; className?: string }): ReactNode {
  return (
    <span className={`clip ${className}`} title={text ?? undefined}>
      {text}
    </span>
  );
}
