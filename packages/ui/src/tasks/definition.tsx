import type { TaskDefinition } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { SourceCode } from "../components/code.js";
import { DagLink } from "../components/links.js";
import { Facts, Section } from "../components/page.js";
import { Clipped } from "../components/table.js";
import { formatNumber } from "../lib/format.js";
import { Markdown } from "../markdown/markdown.js";
import { kindText } from "./kinds.js";
import { Options } from "./options.js";
import { useSelector } from "./selection.js";

const MOST_NEIGHBOURS = 40;

/** A task as the build has it: its code, its options and its neighbours, which lead to their panels in `runId`. */
export function Definition({ task, runId }: { task: TaskDefinition; runId?: string }): ReactNode {
  const { href } = useSelector();
  const neighbours = (ids: string[]): ReactNode =>
    ids.length > 0 && (
      <span className="row wrap tags">
        {ids.slice(0, MOST_NEIGHBOURS).map((taskId) => (
          <Link key={taskId} className="tag" href={href({ runId, taskId, tab: "definition" })}>
            <Clipped text={taskId} />
          </Link>
        ))}
        {ids.length > MOST_NEIGHBOURS && `and ${formatNumber(ids.length - MOST_NEIGHBOURS)} more`}
      </span>
    );
  return (
    <div className="scroll padded stack sectioned">
      {task.doc && <Markdown text={task.doc} />}
      {task.source && (
        <Section title="Source">
          <SourceCode source={task.source} />
        </Section>
      )}
      <Options options={task.options} policy={task.policy} />
      <Section title="Wiring">
        <Facts
          facts={{
            Kind: `${kindText(task) ?? "task"}${task.mapped ? ", mapped" : ""}`,
            Group: task.group,
            "Other DAG": task.otherDag && (task.connection ? task.otherDag : <DagLink dagId={task.otherDag} />),
            Connection: task.connection,
            Upstream: neighbours(task.upstream),
            Downstream: neighbours(task.downstream),
            Callbacks: task.callbacks.join(", "),
          }}
        />
      </Section>
    </div>
  );
}
