import { expect, test, vi } from "vitest";
import { createProgram } from "./program.js";

test.each([
  ["tasks mark RUN load --state success", "Usage: taskflow tasks mark <run> <task> <success|failed|skipped> ["],
  ["xcom get RUN", "Usage: taskflow xcom get <run> <task> [key] ["],
  ["run report day=1", "[--param <name=value>]"],
  ["backfill report", "--from <date> --to <date> ["],
  ["dags show report", "\n       taskflow dags next <dag> [--after <date>]"],
  ["trigger report", "(Did you mean taskflow dags trigger?)"],
  ["rnu report", "(Did you mean run?)"],
  ["--json runs list", "Options go after the command."],
])("taskflow %s shows the right form", (line, form) => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  expect(() => createProgram().parse(line.split(" "), { from: "user" })).toThrow(/^error: /);
  const printed = write.mock.calls.map(([text]) => text).join("");
  write.mockRestore();
  expect(printed).toContain(form);
});
