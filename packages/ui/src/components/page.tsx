import { ChevronRight } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { Link } from "wouter";
import { lastAddressAt, RETURNING } from "../lib/returning.js";

interface PageProps {
  title: string;
  /** The pages above this one, outermost first. */
  trail?: [text: string, href: string][];
  /** Beside the title. */
  badge?: ReactNode;
  /** Under the title. */
  summary?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

/** A view's title and actions, above content that fills the window. */
export function Page({ title, trail = [], badge, summary, actions, children }: PageProps): ReactNode {
  return (
    <>
      <title>{`${title} · Taskflow`}</title>
      <header className="page-header">
        <div className="page-title">
          {trail.map(([text, href]) => (
            <Fragment key={href}>
              <Link href={lastAddressAt(href)} state={RETURNING} className="crumb clip" title={text}>
                {text}
              </Link>
              <ChevronRight />
            </Fragment>
          ))}
          <h1 className="clip" title={title}>
            {title}
          </h1>
          {badge}
        </div>
        {summary && <div className="page-summary">{summary}</div>}
        <div className="page-actions row wrap">{actions}</div>
      </header>
      {children}
    </>
  );
}

interface TabsProps<Name extends string> {
  label: string;
  tabs: Partial<Record<Name, string | false>>;
  current: Name;
  href: (name: Name) => string;
}

/** Links to the views of one thing. A tab whose text is `false` is left out. */
export function Tabs<Name extends string>({ label, tabs, current, href }: TabsProps<Name>): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {(Object.entries(tabs) as [Name, string | false][]).map(
        ([name, text]) =>
          text && (
            <Link key={name} href={href(name)} aria-current={name === current ? "page" : undefined}>
              {text}
            </Link>
          ),
      )}
    </nav>
  );
}

/** A titled part of a view. */
export function Section({
  title,
  action,
  children,
}: {
  title: string;
  action?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section className="stack tight" aria-label={title}>
      <div className="row">
        <h3 className="clip" title={title}>
          {title}
        </h3>
        {action}
      </div>
      {children}
    </section>
  );
}

/** Names and their values. An entry with no value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts).map(([name, value]) =>
        value || value === 0 ? (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ) : null,
      )}
    </dl>
  );
}
