import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { isWebUrl } from "../lib/urls.js";

/** Parsing holds the page, so of a longer text the rest is shown as it is. */
const LONGEST_PARSED = 50_000;

function SafeLink({ href = "", children }: { href?: string; children?: ReactNode }): ReactNode {
  if (!isWebUrl(href) && !href.startsWith("mailto:")) return children;
  return (
    <a className="link" href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

/** The app loads nothing from other hosts, so an image becomes a link to it. */
const COMPONENTS: Components = {
  a: SafeLink,
  img: ({ src, alt }) => <SafeLink href={src}>{alt || src}</SafeLink>,
};

/** A text in a template literal is indented like its code, which Markdown would take for a code block. */
function dedent(text: string): string {
  const [first = "", ...rest] = text.split(/\r?\n/);
  const indents = rest.filter((line) => line.trim() !== "").map((line) => line.search(/\S/));
  // Below a first line that starts a list, the indentation is the list's own.
  const margin = /^([-*+]|\d+\.) /.test(first) ? 0 : indents.reduce((least, each) => Math.min(least, each), Infinity);
  return [first, ...rest.map((line) => line.slice(margin))].join("\n");
}

/** GitHub's Markdown as React elements. HTML in it is shown as text. */
export const Rendered = memo(function Rendered({ text }: { text: string }): ReactNode {
  return (
    <>
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS}>
        {dedent(text.slice(0, LONGEST_PARSED))}
      </ReactMarkdown>
      {text.length > LONGEST_PARSED && <pre>{text.slice(LONGEST_PARSED)}</pre>}
    </>
  );
});
