import { expect, it, onTestFinished, vi } from "vitest";
import { environmentSecrets } from "./environment.js";

it.each(["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PGPASSWORD"])("knows %s as a secret", (name) => {
  vi.stubEnv(name, "hunter22");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(environmentSecrets()).toContain("hunter22");
});
