import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

/** The machine's own proxy takes no part in a test. */
const withoutProxies = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"]
  .flatMap((name) => [name, name.toUpperCase()])
  .map((name) => [name, ""]);

export default defineConfig({
  resolve: {
    alias: { "@taskflow/sdk/installation": fileURLToPath(new URL("test/support/installation.ts", import.meta.url)) },
  },
  test: {
    include: ["{packages,test,examples}/**/*.test.{ts,tsx}"],
    exclude: ["**/node_modules/**", "**/fixtures/**"],
    // Nor does a `taskflow login` of whoever runs the tests.
    env: {
      ...Object.fromEntries(withoutProxies),
      XDG_CONFIG_HOME: path.join(tmpdir(), `taskflow-test-config-${randomUUID()}`),
    },
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000, interval: 25 } },
    // Many tests wait for a lease or a timer, so three keep two cores busy.
    maxWorkers: 3,
  },
});
