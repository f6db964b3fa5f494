/** Decides how a script runs, so that it is atomic, or refuses it before it starts. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Dialect } from "./dialect.js";
import { plainStatement, type Statement } from "./session.js";

const begins = ({ start }: Statement): boolean => /^(BEGIN|START TRANSACTION)\b/.test(start);
const ends = ({ start }: Statement): boolean => /^(COMMIT|END|ABORT|ROLLBACK(?!.* TO\b))\b/.test(start);
const commits = ({ start }: Statement): boolean => /^(COMMIT|END)\b/.test(start);
export const isControl = (statement: Statement): boolean => begins(statement) || ends(statement);

const brief = ({ shape }: Statement): string =>
  `\`${shape
    .replaceAll(/^\s*--.*/gm, "")
    .trim()
    .split(/\s+/, 5)
    .join(" ")}\``;

function notAtomic(reason: string): TaskflowError {
  return new TaskflowError(
    "invalid",
    `${reason}, so a failure would leave this script half done. Split it into separate calls, or accept that with sql(id, { autocommit: true }).`,
  );
}

/** Refuses a script that leaves a transaction open. */
export function checkClosed(statements: readonly Statement[]): void {
  const last = statements.findLast(isControl);
  if (!last || !begins(last)) return;
  throw new TaskflowError("invalid", "A transaction cannot span calls. Use sql(id).transaction(async (tx) => ...).");
}

/** Refuses what would end the transaction of `transaction()`, or do nothing in it. */
export function checkInTransaction(statements: readonly Statement[], { name, transactions }: Dialect): void {
  const stray = statements.find((each) => isControl(each) || transactions.outside.test(each.start));
  if (!stray) return;
  const fix = isControl(stray) ? "Return to commit, or throw to roll back." : "Run it in a call of its own.";
  throw new TaskflowError("invalid", `${name} cannot run ${brief(stray)} inside transaction(). ${fix}`);
}

/** The statements to send, in which one transaction holds all that changes data. */
export function planScript(statements: readonly Statement[], { name, transactions }: Dialect): Statement[] {
  const { outside, harmless, afterCommit, breaksRollback } = transactions;
  const isHarmless = (each: Statement): boolean => harmless.test(each.start);
  const firstChange = statements.findIndex((each) => !isHarmless(each));
  if (firstChange < 0 || statements.length === 1) return [...statements];

  // Settings and upkeep that must precede the transaction do, and settings that must follow it do.
  const from = statements.slice(0, firstChange).findLastIndex(({ start }) => outside.test(start)) + 1;
  const to = statements.findLastIndex(({ start }) => !afterCommit?.test(start)) + 1;
  const body = statements.slice(from, to);
  const unsafe = statements.slice(0, to).find(({ start }) => breaksRollback?.test(start));
  if (unsafe) throw notAtomic(`${name} cannot roll back after ${brief(unsafe)}`);
  const isLoneChange = firstChange === to - 1 && outside.test(body.at(-1)?.start ?? "");
  if (isLoneChange) return [...statements];
  const stray = body.find(({ start }) => outside.test(start));
  if (stray) throw notAtomic(`${name} cannot run ${brief(stray)} in a transaction`);

  const [begin, end] = [body.find(begins), body.find(ends)];
  const afterEnd = end ? body.slice(body.indexOf(end) + 1) : [];
  const late = afterEnd.find((each) => !isHarmless(each) && !each.start.startsWith("SELECT"));
  if (end && late) throw notAtomic(`${brief(late)} comes after ${brief(end)}`);
  const work = body.filter((each) => each !== begin && !(each === end && commits(each)));
  const commit = end && !commits(end) ? [] : [end ?? plainStatement("COMMIT")];
  // MySQL takes a transaction's characteristics only before it begins.
  const early = name === "MySQL" && work[0]?.start.startsWith("SET TRANSACTION") ? work.splice(0, 1) : [];
  const again = work.find(begins);
  if (again) throw notAtomic(`${brief(again)} comes inside a transaction`);
  const before = [...statements.slice(0, from), ...early, begin ?? plainStatement(transactions.begin)];
  return [...before, ...work, ...commit, ...statements.slice(to)];
}
