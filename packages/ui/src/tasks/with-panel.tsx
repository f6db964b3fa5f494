import type { ReactNode } from "react";
import { TaskPanel } from "./panel.js";
import { SelectorContext, type Selector } from "./selection.js";

/** A view, with the panel of the selected task beside it. */
export function WithPanel({
  selector,
  dagId,
  children,
}: {
  selector: Selector;
  dagId: string;
  children: ReactNode;
}): ReactNode {
  const { selection } = selector;
  return (
    <SelectorContext value={selector}>
      <div className="split">
        <div className="fill">{children}</div>
        {selection && <TaskPanel dagId={dagId} selection={selection} />}
      </div>
    </SelectorContext>
  );
}
