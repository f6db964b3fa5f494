import type { Input, XCom } from "@taskflow/server/api/types";
import { ArrowLeftRight, Download } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useAction, useApi, usePages } from "../api/queries.js";
import { call } from "../api/session.js";
import { Code, Json } from "../components/code.js";
import { Button } from "../components/controls.js";
import { Empty, Loaded } from "../components/feedback.js";
import { Section } from "../components/page.js";
import { download } from "../lib/files.js";
import { formatBytes } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import type { Target } from "./actions.js";

const inputOf = ({ runId, taskId, mapIndex, key }: XCom): Input<"getXCom"> => ({
  runId,
  taskId,
  map: mapIndex.join("."),
  key,
});

/** A value of up to this many bytes is read as soon as it is shown. */
const MOST_READ_UNASKED = 100_000;

function WholeValue({ xcom }: { xcom: XCom }): ReactNode {
  return (
    <Loaded query={useApi("getXCom", inputOf(xcom), { gcTime: 0 })}>{({ value }) => <Json value={value} />}</Loaded>
  );
}

/** The start of a value's JSON or, if the value is a text, of that text. */
export function previewText({ preview, truncated }: XCom): string | undefined {
  if (preview === null || !truncated) return preview ?? undefined;
  // The cut may fall inside an escape.
  const text = /^"(?:[^"\\]|\\u.{4}|\\[^u])*/.exec(preview);
  return `${text ? (JSON.parse(`${text[0]}"`) as string) : preview}…`;
}

/** An XCom's value. Of a large one it shows the size and the start, and reads the rest when asked. */
export function XComValue({ xcom }: { xcom: XCom }): ReactNode {
  const { preview, truncated, bytes } = xcom;
  const [whole, setWhole] = useState(bytes !== null && bytes <= MOST_READ_UNASKED);
  const save = useAction(async () => {
    const { value } = await call("getXCom", inputOf(xcom));
    if (typeof value === "string") download(`${xcom.key}.txt`, value);
    else download(`${xcom.key}.json`, prettyJson(value));
  });
  if (preview !== null && !truncated) return <Json value={JSON.parse(preview)} />;
  if (whole) return <WholeValue xcom={xcom} />;
  return (
    <>
      <div className="row wrap">
        <span className="muted">{bytes === null ? "It is kept outside the database." : formatBytes(bytes)}</span>
        <Button className="compact push" onClick={() => setWhole(true)}>
          Show the whole value
        </Button>
        <Button className="compact" icon={Download} disabled={save.isPending} onClick={save.run}>
          Download
        </Button>
      </div>
      {preview !== null && <Code text={previewText(xcom)!} />}
    </>
  );
}

/** The result of an instance, and the values that it pushed. */
export function InstanceXComs({ place: { runId, taskId, mapIndex } }: { place: Target }): ReactNode {
  const xcoms = usePages("listXComs", { runId, taskId, map: mapIndex.join(".") });
  return (
    <Loaded query={xcoms}>
      {(items) =>
        items.length === 0 ? (
          <Empty icon={ArrowLeftRight} title="No XCom values">
            What the task returns, or passes to <code>xcom.push</code>, appears here.
          </Empty>
        ) : (
          <div className="scroll padded stack sectioned">
            {items.map((xcom) => (
              <Section key={`${xcom.key} ${xcom.createdAt}`} title={xcom.key}>
                <XComValue xcom={xcom} />
              </Section>
            ))}
            {xcoms.partial && <Button onClick={xcoms.more}>Show more</Button>}
          </div>
        )
      }
    </Loaded>
  );
}
