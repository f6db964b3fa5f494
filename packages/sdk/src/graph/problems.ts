import { messageOf, TaskflowError } from "../errors.js";
import type { SourcePosition } from "../manifest.js";

export type ProblemCode =
  /** An unknown option, or a wrong value for one. */
  | "invalid-option"
  /** A bad cron expression, interval, time zone or date. */
  | "invalid-schedule"
  /** An id with unsafe characters, or too long. */
  | "invalid-id"
  | "duplicate-id"
  | "cycle"
  /** Wrong arguments to `partial` or `expand`, or a mapped group's item used outside it. */
  | "invalid-expand"
  /** A constant that cannot cross between tasks, or a wrong argument to a wiring function. */
  | "invalid-argument"
  /** The result of a `pushXCom: false` task is read. */
  | "unpushed-result"
  /** A reference is printed, computed with, iterated or awaited. */
  | "reference-as-value"
  | "undecorated-method"
  /** A class without `@dag` or `flow`, or wiring that is async. */
  | "invalid-dag"
  /** The graph passes a limit. */
  | "too-large";

/** A mistake in wiring or options. */
export interface Problem {
  code: ProblemCode;
  /** One sentence: what is wrong. */
  message: string;
  /** What to write instead. */
  fix: string;
  /** Where it shows, then other places involved. Empty when the builder was given no positions. */
  positions: SourcePosition[];
  /** The option at fault, dotted, within the options at the first position. */
  field?: string;
}

/** A problem before it has a place. */
export type Finding = Omit<Problem, "positions">;
export type Report = (finding: Finding) => void;

/** The error for a caller with no better way to show problems. */
export function wiringError(dagId: string, problems: readonly Problem[]): TaskflowError {
  const lines = problems.map(({ message, fix }) => `  ${message} ${fix}`);
  return new TaskflowError("invalid", [`The DAG "${dagId}" cannot be built:`, ...lines].join("\n"));
}

/** The parts of a `TaskflowError`'s message, whose last sentence is the next step. */
export function causeAndFix(error: unknown): Pick<Finding, "message" | "fix"> {
  const sentences = messageOf(error).split(/(?<=\.) (?=[A-Z])/);
  const fix = sentences.pop()!;
  return { message: sentences.join(" ") || fix, fix };
}
