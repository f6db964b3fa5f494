import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  resolve: {
    alias: { "@taskflow/sdk/installation": fileURLToPath(new URL("test/support/installation.ts", import.meta.url)) },
  },
  test: {
    include: ["{packages,test,examples}/**/*.test.{ts,tsx}"],
    exclude: ["**/node_modules/**", "**/fixtures/**"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000, interval: 25 } },
    maxWorkers: 2,
  },
});
