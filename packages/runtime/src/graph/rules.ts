/** The trigger rules. No rule asks more of a count than whether it is zero, so a join costs one update per upstream. */
import type { FinalState, TriggerRule } from "@taskflow/sdk/states";

/** A set of the ways in which instances have ended, one bit each. */
export type Ends = number;

export const SUCCESS = 1;
export const FAILED = 2;
export const UPSTREAM_FAILED = 4;
export const SKIPPED = 8;
export const CANCELLED = 16;
/** Skipped in an arm that its `match` did not choose. No rule counts it. */
export const ABSENT = 32;
export const FAILURE = FAILED | UPSTREAM_FAILED | CANCELLED;
export const ANY_END = SUCCESS | FAILURE | SKIPPED | ABSENT;

/** The bit of each final state. */
export const END_OF: Readonly<Record<FinalState, Ends>> = {
  success: SUCCESS,
  failed: FAILED,
  upstream_failed: UPSTREAM_FAILED,
  skipped: SKIPPED,
  cancelled: CANCELLED,
};

/** The final state of an instance that ended in one way. */
export function stateOf(end: Ends): FinalState {
  return (Object.keys(END_OF) as FinalState[]).find((state) => END_OF[state] & end) ?? "skipped";
}

/** What is known of an instance's direct upstreams. */
export interface Upstreams {
  ends: Ends;
  /** Of those that are setups. */
  setups: Ends;
  /** Whether all have ended. */
  done: boolean;
}

/** `because` holds the ends that decided it, for the reason. */
export interface Refusal {
  state: "skipped" | "upstream_failed";
  because: Ends;
}

/** A rule leaves `wait` only once no further upstream could change its answer. */
export type Verdict = "run" | "wait" | Refusal;

const skip = (because: Ends): Refusal => ({ state: "skipped", because });
const FAIL: Refusal = { state: "upstream_failed", because: FAILURE };

/** Runs once all have ended, unless one ends in a forbidden way. */
function none(forbidden: Ends, { ends, done }: Upstreams): Verdict {
  if (ends & forbidden) return skip(forbidden);
  return done ? "run" : "wait";
}

/** Runs as soon as one ends in a wanted way. */
function one(wanted: Ends, { ends, done }: Upstreams, otherwise: Verdict = skip(ANY_END)): Verdict {
  if (ends & wanted) return "run";
  return done ? otherwise : "wait";
}

/** A skip waits for the rest, because a failure among them would win. */
function unlessFailed({ ends, done }: Upstreams, skipped: unknown): Verdict {
  if (ends & FAILURE) return FAIL;
  if (!done) return "wait";
  return skipped ? skip(SKIPPED) : "run";
}

function anySucceeded(ends: Ends): Verdict {
  if (ends & SUCCESS) return "run";
  return ends & FAILURE ? FAIL : skip(SKIPPED | ABSENT);
}

const RULES: Record<TriggerRule, (upstreams: Upstreams) => Verdict> = {
  all_success: (up) => unlessFailed(up, up.ends & SKIPPED),
  none_failed: (up) => unlessFailed(up, false),
  none_failed_min_one_success: (up) => unlessFailed(up, !(up.ends & SUCCESS)),
  all_failed: (up) => none(SUCCESS | SKIPPED, up),
  all_skipped: (up) => none(SUCCESS | FAILURE, up),
  none_skipped: (up) => none(SKIPPED, up),
  all_done: (up) => none(0, up),
  all_done_min_one_success: (up) => (up.done && !(up.ends & SKIPPED) ? anySucceeded(up.ends) : none(SKIPPED, up)),
  all_done_setup_success: (up) => (up.done && up.setups ? anySucceeded(up.setups) : none(0, up)),
  one_success: (up) => one(SUCCESS, up, anySucceeded(up.ends)),
  one_failed: (up) => one(FAILURE, up),
  one_done: (up) => one(SUCCESS | FAILED, up),
  always: () => "run",
};

/** Applies a rule. With no upstreams, every rule runs; upstreams that are all absent count as one success. */
export function judge(rule: TriggerRule, upstreams: Upstreams): Verdict {
  if (!upstreams.done || upstreams.ends & ~ABSENT) return RULES[rule](upstreams);
  return upstreams.ends ? RULES[rule]({ ...upstreams, ends: SUCCESS }) : "run";
}

/** Whether one failed upstream is enough to end a task with this rule as `upstream_failed`. */
export function failsWithAnyUpstream(rule: TriggerRule): boolean {
  return RULES[rule]({ ends: FAILED, setups: 0, done: false }) === FAIL;
}
