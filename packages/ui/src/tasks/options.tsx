import type { TaskDefinition } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Facts, Section } from "../components/page.js";
import { formatDuration } from "../lib/format.js";

const DURATIONS = new Set(["retryDelay", "maxRetryDelay", "timeout", "sla", "cache"]);

function optionText(name: string, value: unknown): string {
  if (value === undefined) return "not set";
  if (typeof value === "number" && DURATIONS.has(name)) return formatDuration(value);
  if (Array.isArray(value)) return value.join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** The options that a task or DAG sets, and what policies made of them. */
export function Options({ options, policy }: Pick<TaskDefinition, "options" | "policy">): ReactNode {
  const set = Object.entries(options).map(([name, value]) => [name, optionText(name, value)]);
  const changed = policy.map(({ option, from, to }) => [
    option,
    `${optionText(option, from)} → ${optionText(option, to)}`,
  ]);
  return (
    <>
      <Section title="Options">
        {set.length > 0 ? (
          <Facts facts={Object.fromEntries(set)} />
        ) : (
          <p className="muted">Every option has its default.</p>
        )}
      </Section>
      {changed.length > 0 && (
        <Section title="Changed by policy">
          <Facts facts={Object.fromEntries(changed)} />
        </Section>
      )}
    </>
  );
}
