import { expect, onTestFinished, test, vi } from "vitest";
import { untilStopped } from "./signals.js";

vi.mock("./output.js");

test("a Ctrl-C that npm passes on drains a service, and only the next stops it at once", async () => {
  const { isTTY } = process.stdin;
  process.stdin.isTTY = true;
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => {
    process.stdin.isTTY = isTTY;
    vi.useRealTimers();
  });
  let end!: () => void;
  const stop = vi.fn();
  const others = process.listeners("SIGINT");
  const stopped = untilStopped({ stop, stopped: new Promise<void>((resolve) => (end = resolve)) });
  const listener = process.listeners("SIGINT").at(-1)!;
  const press = () => [listener("SIGINT"), listener("SIGINT")];

  press();
  expect(stop.mock.calls).toEqual([[{ drain: true }]]);
  vi.advanceTimersByTime(1000);
  press();
  expect(stop.mock.calls).toEqual([[{ drain: true }], [{ drain: false }]]);
  end();
  await stopped;
  expect(process.listeners("SIGINT")).toEqual(others);
});
