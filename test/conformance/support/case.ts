/** The recorded cases, and what the body of each of their tasks does. */
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import type { FinalState, MapIndex, TriggerRule } from "@taskflow/sdk/states";

/** An object stands for its `[key, value]` pairs. */
export type Source = { literal: unknown } | { from: string } | { zip: string[]; fill?: unknown } | { concat: string[] };

export interface CaseTask {
  id: string;
  /** Every direct upstream, with those that other fields imply. */
  upstream: string[];
  does: "succeed" | "fail" | "fail_no_retry" | "skip" | { fail_first: number };
  trigger_rule?: TriggerRule;
  retries?: number;
  /** Without it, a task returns the object of its arguments, or null if it has none. */
  returns?: unknown;
  kind?: "branch" | "short_circuit";
  follow?: string[] | null;
  ignore_downstream_trigger_rules?: boolean;
  role?: "setup" | "teardown";
  /** Arguments that are other tasks' results, by name. */
  inputs?: Record<string, string>;
  /** Constant arguments. */
  partial?: Record<string, unknown>;
  expand?: Record<string, Source>;
  expand_kwargs?: Source;
  /** Map indexes that throw on every try, skip themselves, or return null. */
  fail_on?: number[];
  skip_on?: number[];
  null_on?: number[];
  group?: string;
  /** Arguments that are fields of the group's item. */
  group_inputs?: Record<string, string>;
}

/** For a mapped task, an array by index, unless it never expanded. */
type PerTask<T> = Record<string, T | T[]>;

export interface Case {
  name: string;
  tasks: CaseTask[];
  groups?: { id: string; expand: Record<string, Source> }[];
  traits?: string[];
  expected: {
    run: "success" | "failed";
    tasks: PerTask<FinalState | { one_of: FinalState[] }>;
    /** How often the body started. */
    tries: PerTask<number>;
    /** The arguments of the last try. */
    values?: PerTask<unknown>;
    callbacks?: PerTask<string[]>;
  };
}

const FOLDER = process.env.TASKFLOW_CONFORMANCE_CASES ?? fileURLToPath(new URL("../cases", import.meta.url));

export function readCases<T>(name: string): T[] {
  const file = path.join(FOLDER, `${name}.json`);
  return existsSync(file) ? (JSON.parse(readFileSync(file, "utf8")) as T[]) : [];
}

/** Every case that runs tasks, with a title. */
export function executionCases(): [string, Case][] {
  return ["trigger_rules", "graphs", "branching", "mapping", "setup_teardown", "callbacks"].flatMap((file) =>
    readCases<Case>(file).map((each): [string, Case] => [`${file}: ${each.name}`, each]),
  );
}

export type Act = { does: "return"; value: unknown } | { does: "throw" | "fail" | "skip" };

/** What one try of a task's body does. */
export function act(task: CaseTask, args: unknown, mapIndex: MapIndex, attempt: number): Act {
  const on = (indexes?: number[]) => indexes?.includes(mapIndex.at(-1)!);
  if (task.does === "fail" || on(task.fail_on)) return { does: "throw" };
  if (task.does === "skip" || on(task.skip_on)) return { does: "skip" };
  if (task.does === "fail_no_retry") return { does: "fail" };
  if (typeof task.does === "object" && attempt <= task.does.fail_first) return { does: "throw" };
  if (on(task.null_on)) return { does: "return", value: null };
  if (task.kind === "branch") return { does: "return", value: task.follow };
  return { does: "return", value: "returns" in task ? task.returns : (args ?? null) };
}
