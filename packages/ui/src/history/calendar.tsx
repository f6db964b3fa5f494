import type { Calendar } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { Select } from "../components/controls.js";
import { Loaded } from "../components/feedback.js";
import { setFilter, useSearchFields } from "../lib/location.js";
import { describeCounts, leadingState, sumCounts } from "../lib/states.js";
import { dagUrl } from "../lib/urls.js";

const MONTHS = Array.from({ length: 12 }, (_, month) => month);
const WEEKDAYS = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"];
const monthNames = new Intl.DateTimeFormat("en", { month: "long", timeZone: "UTC" });

interface MonthProps {
  dagId: string;
  year: number;
  month: number;
  /** Whether the year's last run is in this month, which is then scrolled into view. */
  isLatest: boolean;
  days: ReadonlyMap<string, Calendar["days"][number]["counts"]>;
}

const reveal = (month: HTMLElement | null): void => month?.scrollIntoView({ block: "nearest" });

function Month({ dagId, year, month, days, isLatest }: MonthProps): ReactNode {
  const first = new Date(Date.UTC(year, month));
  const length = new Date(Date.UTC(year, month + 1, 0)).getUTCDate();
  const cells = Array.from({ length }, (_, index) => {
    const date = new Date(Date.UTC(year, month, index + 1)).toISOString().slice(0, 10);
    const counts = days.get(date);
    const style = index === 0 ? { gridColumnStart: first.getUTCDay() || 7 } : undefined;
    if (!counts)
      return (
        <span key={date} style={style}>
          {index + 1}
        </span>
      );
    const title = `${date}: ${describeCounts(counts)}`;
    const href = dagUrl(dagId, { view: "runs", from: date, to: date });
    return (
      <Link key={date} href={href} style={style} data-state={leadingState(counts)} title={title} aria-label={title}>
        {index + 1}
      </Link>
    );
  });
  return (
    <section ref={isLatest ? reveal : undefined} className="stack tight" aria-label={monthNames.format(first)}>
      <h3>{monthNames.format(first)}</h3>
      <div className="month">
        {WEEKDAYS.map((name) => (
          <span key={name} aria-hidden>
            {name}
          </span>
        ))}
        {cells}
      </div>
    </section>
  );
}

/** A year of a DAG's runs. Each day has the state that most needs attention, and leads to its runs. */
export function CalendarView({ dagId }: { dagId: string }): ReactNode {
  const { year: wanted } = useSearchFields();
  return (
    <Loaded query={useApi("getCalendar", { dagId, year: Number(wanted) || undefined }, { keep: true })}>
      {({ year, years, timezone, days }) => {
        const byDate = new Map(days.map(({ date, counts }) => [date, counts]));
        const options = [...new Set([...years, year])].map((each) => [String(each), String(each)] as const);
        return (
          <>
            <div className="toolbar">
              <Select
                label="Year"
                value={String(year)}
                options={options}
                onChange={(year) => setFilter("year", year)}
              />
              <span>{days.length > 0 ? describeCounts(sumCounts(byDate.values())) : "No runs"}</span>
              <span className="muted push">By logical date in {timezone}</span>
            </div>
            <div className="scroll padded calendar">
              {MONTHS.map((month) => (
                <Month
                  key={month}
                  dagId={dagId}
                  year={year}
                  month={month}
                  days={byDate}
                  isLatest={month + 1 === Number(days.at(-1)?.date.slice(5, 7))}
                />
              ))}
            </div>
          </>
        );
      }}
    </Loaded>
  );
}
