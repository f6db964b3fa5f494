import { expect, it } from "vitest";
import { isWebUrl, placeUrl } from "./urls.js";

it("lets only http and https links be followed", () => {
  const urls = [
    "https://a.test",
    "HTTP://a.test",
    "javascript:alert(1)//https://",
    " javascript:alert(1)",
    "data:text/html,x",
    "//a.test",
  ];
  expect(urls.filter(isWebUrl)).toEqual(["https://a.test", "HTTP://a.test"]);
});

it("addresses an instance as a callback's logUrl does", () => {
  expect(placeUrl({ runId: "r", taskId: "a/b?", mapIndex: [3, 1] }, { attempt: 2 })).toBe(
    "/runs/r/tasks/a%2Fb%3F?map=3.1&attempt=2",
  );
});
