import type { ReactNode } from "react";
import { Lazy } from "../components/lazy.js";

/** Someone's Markdown. The parser loads when the first is shown. */
export function Markdown({ text }: { text: string }): ReactNode {
  return (
    <div className="markdown">
      <Lazy name="markdown" load={() => import("./rendered.js")}>
        {({ Rendered }) => <Rendered text={text} />}
      </Lazy>
    </div>
  );
}
