import type { XCom } from "@taskflow/server/api/types";
import { ArrowLeftRight } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useApi, usePages } from "../api/queries.js";
import { Code, Json } from "../components/code.js";
import { Button } from "../components/controls.js";
import { Empty, Loaded } from "../components/feedback.js";
import { Section } from "../components/page.js";
import type { Target } from "./actions.js";

function WholeValue({ xcom: { runId, taskId, mapIndex, key } }: { xcom: XCom }): ReactNode {
  const query = useApi("getXCom", { runId, taskId, map: mapIndex.join("."), key }, { gcTime: 0 });
  return <Loaded query={query}>{({ value }) => <Json value={value} />}</Loaded>;
}

/** An XCom's value. One that is longer than its preview is read only when asked for, since it may be huge. */
export function XComValue({ xcom }: { xcom: XCom }): ReactNode {
  const [whole, setWhole] = useState(false);
  if (whole) return <WholeValue xcom={xcom} />;
  if (xcom.preview !== null && !xcom.truncated) return <Json value={JSON.parse(xcom.preview)} />;
  return (
    <>
      {xcom.preview !== null && <Code text={`${xcom.preview}…`} />}
      <div className="row">
        <Button className="compact" onClick={() => setWhole(true)}>
          Show the whole value
        </Button>
        {xcom.preview === null && <span className="muted">It is kept outside the database.</span>}
      </div>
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
