import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Info, LoaderCircle, SearchX, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { TaskflowApiError } from "@taskflow/server/client/transport";
import { Button } from "./controls.js";

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  /** What would make something appear here. */
  children?: ReactNode;
  action?: ReactNode;
}

/** Fills a view that has nothing to show. */
export function Empty({ icon: Icon, title, children, action }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon />
      </span>
      <h2>{title}</h2>
      {children && <p className="muted">{children}</p>}
      {action}
    </div>
  );
}

/** Fills a list whose filters leave nothing. */
export function NoMatches({ things }: { things: string }): ReactNode {
  return (
    <Empty icon={SearchX} title={`No ${things} match`}>
      Change or remove a filter to see more.
    </Empty>
  );
}

/** Fills a view while its data loads. It fades in late, so that a quick answer shows no flash. */
export function Loading(): ReactNode {
  return (
    <div className="loading" role="progressbar" aria-label="Loading">
      <LoaderCircle />
    </div>
  );
}

/** Whether the server says that what was asked for does not exist. */
export function isGone(error: Error | null): boolean {
  return error instanceof TaskflowApiError && error.status === 404;
}

/** Whether the token has ended. What a dialog shows stays then, for after the next sign-in. */
export function isSignedOut(error: Error | null): boolean {
  return error instanceof TaskflowApiError && error.status === 401;
}

/** Whether the request itself is at fault, so that sending it again would not help. */
export function isRefusal(error: Error | null): boolean {
  return error instanceof TaskflowApiError && [400, 401, 403, 404, 409].includes(error.status);
}

/** Fills a view whose data could not be read. */
export function Failure({ error, retry }: { error: Error; retry: () => unknown }): ReactNode {
  if (isGone(error)) {
    return (
      <Empty icon={SearchX} title="Not found">
        {error.message}
      </Empty>
    );
  }
  const action = !isRefusal(error) && <Button onClick={retry}>Try again</Button>;
  return (
    <Empty icon={TriangleAlert} title={action ? "This could not be loaded" : "This was refused"} action={action}>
      {error.message}
    </Empty>
  );
}

interface LoadedProps<Data> {
  query: Pick<UseQueryResult<Data>, "data" | "error"> & { refetch: () => unknown };
  children: (data: Data) => ReactNode;
}

/** Shows a query's data, or that it is loading, or why it failed. A failed refresh leaves the data, unless it was refused. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>): ReactNode {
  if (query.data !== undefined && (!isRefusal(query.error) || isSignedOut(query.error))) return children(query.data);
  return query.error ? <Failure error={query.error} retry={() => query.refetch()} /> : <Loading />;
}

interface NoticeProps {
  tone?: "info" | "warning" | "bad";
  /** Default: that of the tone. */
  icon?: LucideIcon;
  action?: ReactNode;
  children: ReactNode;
}

/** A message that stands out from its view. */
export function Notice({ tone = "info", icon, action, children }: NoticeProps): ReactNode {
  const Icon = icon ?? { info: Info, warning: TriangleAlert, bad: CircleAlert }[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "note"}>
      <Icon />
      <div className="notice-text">{children}</div>
      {action}
    </div>
  );
}
