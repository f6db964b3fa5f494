import type { ErrorInfo, Source } from "@taskflow/server/api/types";
import { Download } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { download } from "../lib/files.js";
import { formatBytes, formatNumber } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { Button, CopyButton } from "./controls.js";
import { Notice } from "./feedback.js";

const MOST_SHOWN = 200_000;
/** A longer text gets a bar with its size and a download. */
const LONG = 2000;
const LONGEST_QUOTED = 80;
const MOST_COLOURED = 50_000;

const TOKENS = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*[^]*?\*/)`,
    String.raw`(?<key>"(?:[^"\\\n]|\\.)*"(?=:))`,
    String.raw`(?<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\x60(?:[^\x60\\]|\\[^])*\x60)`,
    String.raw`(?<keyword>@[\w.]+|(?<!\.)\b(?:async|await|catch|class|const|else|export|extends|for|function|if|let|new|of|return|this|throw|try|while)\b)`,
    String.raw`(?<literal>\b(?:\d[\d_.]*|true|false|null|undefined)\b)`,
  ].join("|"),
  "g",
);

function colour(code: string): ReactNode[] {
  const parts: ReactNode[] = [];
  let end = 0;
  for (const { 0: text, index, groups } of code.matchAll(TOKENS)) {
    const kind = Object.keys(groups!).find((name) => groups![name] !== undefined);
    parts.push(
      code.slice(end, index),
      <span key={index} className={`token-${kind}`}>
        {text}
      </span>,
    );
    end = index + text.length;
  }
  return [...parts, code.slice(end)];
}

interface CodeProps {
  text: string;
  /** Colour it as TypeScript or JSON. Default: false. */
  coloured?: boolean;
  /** Number the lines from here, and do not wrap them. */
  firstLine?: number;
  /** The name of the file that a long text is saved as. Default: `value.txt`. */
  file?: string;
}

/** A block of text that can be copied. A long one can be saved as a file, and of a very long one it shows the start. */
export function Code({ text, coloured = false, firstLine, file = "value.txt" }: CodeProps): ReactNode {
  const shown = text.slice(0, MOST_SHOWN);
  const content = useMemo(() => (coloured && shown.length <= MOST_COLOURED ? colour(shown) : shown), [coloured, shown]);
  const bytes = useMemo(() => (text.length > LONG ? new Blob([text]).size : undefined), [text]);
  return (
    <div className="code">
      {bytes !== undefined && (firstLine === undefined || shown.length < text.length) && (
        <p className="row muted code-size">
          {formatBytes(bytes)}
          {shown.length < text.length && `, of which the first ${formatNumber(MOST_SHOWN)} characters are shown`}
          <Button className="compact push" icon={Download} onClick={() => download(file, text)}>
            Download
          </Button>
        </p>
      )}
      <div className="code-text">
        {firstLine !== undefined && (
          <pre className="line-numbers" aria-hidden>
            {shown
              .split("\n")
              .map((_, index) => firstLine + index)
              .join("\n")}
          </pre>
        )}
        <pre>{content}</pre>
      </div>
      <CopyButton text={text} label="Copy" />
    </div>
  );
}

/** A value as JSON or, if it is a text that is long or has several lines, as that text. */
export function Json({ value }: { value: unknown }): ReactNode {
  const isProse = typeof value === "string" && (value.length > LONGEST_QUOTED || value.includes("\n"));
  const text = useMemo(() => (isProse ? value : prettyJson(value)), [isProse, value]);
  return <Code text={text} coloured={!isProse} file={isProse ? "value.txt" : "value.json"} />;
}

/** Source code under the name of its file. */
export function SourceCode({ source }: { source: Source }): ReactNode {
  return (
    <div className="stack tight">
      <p className="mono muted clip">
        {source.file}:{source.line}
      </p>
      <Code text={source.code} coloured firstLine={source.line} />
    </div>
  );
}

/** An error's message, with its stack folded away. */
export function ErrorNotice({ error, tone = "bad" }: { error: ErrorInfo; tone?: "bad" | "warning" }): ReactNode {
  return (
    <Notice tone={tone}>
      <strong>{error.name}:</strong> {error.message}
      {error.stack && (
        <details>
          <summary>Stack trace</summary>
          <pre>{error.stack}</pre>
        </details>
      )}
    </Notice>
  );
}
